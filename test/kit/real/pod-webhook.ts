import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { selfSigned } from './certificates.js';
import { type Namespace, pathOf, uniqueName, waitFor } from './harness.js';

const GROUP = 'admissionregistration.k8s.io/v1';

interface Webhook {
  /** Of the pods that it is asked about. Default: all in the namespace. */
  labels?: Record<string, string>;
  patch?: object[];
  delayMs?: number;
}

/** A mutating webhook that applies this JSON patch to each new pod of one job. Returns what removes it. */
export function patchNewPods(ns: Namespace, job: string, patch: object[]): Promise<() => Promise<void>> {
  return admitNewPods(ns, { labels: { 'training.kubeflow.org/job-name': job }, patch });
}

/** Returns what removes the webhook. */
export async function admitNewPods(ns: Namespace, webhook: Webhook): Promise<() => Promise<void>> {
  const { labels = {}, patch = [], delayMs = 0 } = webhook;
  const name = uniqueName('webhook');
  const { cert, key } = await selfSigned(ns.cluster.address.directory, name, '/CN=webhook');
  let called = false;
  const server = createServer({ cert, key }, async (request, reply) => {
    const review = (await json(request)) as { request: { uid: string } };
    const response = {
      uid: review.request.uid,
      allowed: true,
      patchType: 'JSONPatch',
      patch: btoa(JSON.stringify(patch)),
    };
    if (called) await sleep(delayMs);
    called = true;
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const configuration = {
    name: 'pods.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(cert) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
    objectSelector: { matchLabels: labels },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  };
  await ns.api.create({
    apiVersion: GROUP,
    kind: 'MutatingWebhookConfiguration',
    metadata: { name },
    webhooks: [configuration],
  });
  const probe = { metadata: { name, labels }, spec: { containers: [{ name: 'any', image: 'any' }] } };
  await waitFor('the webhook to be in force', async () => {
    await ns.api.request('POST', `${pathOf('pods', ns.name)}?dryRun=All`, probe);
    return called;
  });
  return async () => {
    await ns.api.delete(`${GROUP}/mutatingwebhookconfigurations`, undefined, name);
    server.close().closeAllConnections();
  };
}
