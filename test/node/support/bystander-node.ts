// A second node, which exists only in the API and takes no pods. When every node is silent the node controller suspects
// the network and evicts nothing, so a node can die only beside one that lives.
import type { AdminApi } from '../../../src/sandbox/admin-api.js';

const NAME = 'bystander';
const HEARTBEAT_MS = 3000;

/** Resolves with the function that stops its heartbeat. */
export async function startBystanderNode(api: AdminApi): Promise<() => void> {
  await api.create({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: NAME },
    spec: { unschedulable: true },
  });
  const beat = () => {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
    return api.patch('nodes', undefined, `${NAME}/status`, { status: { conditions } });
  };
  await beat();
  // The next beat makes up for one that fails.
  const timer = setInterval(() => void beat().catch(() => {}), HEARTBEAT_MS);
  return () => clearInterval(timer);
}
