// The files that a kubeconfig names, and the TLS settings made of them.
import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext } from 'node:tls';
import { UsageError } from '../usage-error.js';
import type { ClusterAccess } from './cluster-access.js';

/** As PEM. */
export interface Certificates {
  ca?: string;
  cert?: string;
  key?: string;
}

export function readCertificates({ origin, cluster, user }: ClusterAccess): Certificates {
  return {
    ca: readPem(origin, cluster.caData, cluster.caFile, 'certificate-authority'),
    cert: readPem(origin, user.certData, user.certFile, 'client-certificate'),
    key: readPem(origin, user.keyData, user.keyFile, 'client-key'),
  };
}

export function serverContext(access: ClusterAccess, { ca, cert, key }: Certificates): SecureContext {
  const { origin, server, cluster } = access;
  if (Boolean(cert) !== Boolean(key)) {
    throw new UsageError(`${origin}: a client-certificate and a client-key go together; add the missing one`);
  }
  const verifies = server.protocol === 'https:' && !cluster.skipTLSVerify;
  try {
    return trusting(ca ?? (verifies ? access.systemAuthorities() : []), { cert, key });
  } catch (error) {
    throw new UsageError(`${origin}: unusable client certificate or key (${(error as Error).message}); replace them`);
  }
}

/** kubectl checks an https:// proxy against the cluster's authority, but a proxy more often has the system's. */
export function proxyContext(access: ClusterAccess): SecureContext {
  const { ca } = readCertificates(access);
  return trusting([...access.systemAuthorities(), ...(ca ? [ca] : [])]);
}

/** For Go, any certificate given is an anchor. OpenSSL by default wants a root, and RKE2 gives an intermediate. */
function trusting(ca: string | string[], own: Certificates = {}): SecureContext {
  return createSecureContext({ ...own, ca, allowPartialTrustChain: true });
}

function readPem(
  origin: string,
  data: string | undefined,
  path: string | undefined,
  field: string,
): string | undefined {
  const pem = data ? Buffer.from(data, 'base64').toString() : path && readNamedFile(origin, path, field);
  if (pem === undefined || pem.includes('-----BEGIN ')) return pem;
  const fault = data
    ? `${field}-data must be a PEM file in base64 ("kubectl config view" hides it without --raw)`
    : `${field} ${path} must be a PEM file`;
  throw new UsageError(`${origin}: ${fault}`);
}

export function readNamedFile(origin: string, path: string, what: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`${origin}: cannot read ${what} ${path} (${code}); restore it or correct the path`);
  }
}
