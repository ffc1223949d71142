import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findTool } from '../../../src/sandbox/tools.js';
import { run } from './run.js';

/** A self-signed certificate, which is thus its own authority. */
export async function selfSigned(directory: string, name: string, subject: string, altNames = 'IP:127.0.0.1') {
  const [certFile, keyFile] = [join(directory, `${name}.crt`), join(directory, `${name}.key`)];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyFile];
  const certificate = ['-subj', subject, '-addext', `subjectAltName=${altNames}`, '-days', '2', '-out', certFile];
  await run(await findTool('openssl'), ['req', '-x509', ...key, ...certificate]);
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}
