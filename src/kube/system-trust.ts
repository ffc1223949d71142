// The authorities that this machine trusts. Node 20 knows only those built into it, and has no call for the others.
import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';

/** Where Debian, Red Hat, SUSE, Alpine and macOS keep them. */
const BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const DIRECTORIES = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** As PEM: those that kubectl would find, and those that Node trusts by itself. */
export function systemAuthorities(env: NodeJS.ProcessEnv): string[] {
  const directories = env.SSL_CERT_DIR ? env.SSL_CERT_DIR.split(delimiter) : DIRECTORIES;
  const files = [
    ...(env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : BUNDLES),
    ...directories.flatMap((directory) => ifThere(() => readdirSync(directory).map((name) => join(directory, name)))),
    ...(env.NODE_EXTRA_CA_CERTS ? [env.NODE_EXTRA_CA_CERTS] : []),
  ];
  const found = files.flatMap((file) => ifThere(() => readFileSync(file, 'latin1').match(CERTIFICATE) ?? []));
  return [...new Set([...found, ...rootCertificates])];
}

function ifThere(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
