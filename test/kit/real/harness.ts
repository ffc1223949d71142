// Everything that benchmarks and fault runs can use outside vitest. Tests import index.ts.
export { AdminApi, AdminApiError, type ApiAccess, ignoreStatus, pathOf } from '../../../src/sandbox/admin-api.js';
export { ControlPlane } from '../../../src/sandbox/control-plane.js';
export { type Grant, installCrd, shippedGrants } from '../../../src/sandbox/install.js';
export { type LogLine, OperatorProcess } from '../../../src/sandbox/operator-process.js';
export { CLI_PATH, PACKAGE_ROOT } from '../../../src/sandbox/package-root.js';
export { freePort } from '../../../src/sandbox/ports.js';
export { OwnedProcess, scratchDirectory, startServer } from '../../../src/sandbox/processes.js';
export { findTool } from '../../../src/sandbox/tools.js';
export { Valkey } from '../../../src/sandbox/valkey.js';
export { waitFor } from '../../../src/sandbox/wait-for.js';
export * from './cluster.js';
export * from './kubelet.js';
export * from './namespace.js';
export * from './run.js';
export * from './tfjob.js';
