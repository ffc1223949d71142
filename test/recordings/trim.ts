// Turns a recording by `npm run test:node` into a fixture: `tsx test/recordings/trim.ts pods.jsonl [UID[:EVENTS]...]`.
// It keeps the named pods, or the first of each name, and of each only what the kubelet and the controllers wrote.
import { readFileSync } from 'node:fs';

const [file = '', ...wanted] = process.argv.slice(2);
const events = readFileSync(file, 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const firstOfName = new Map(events.toReversed().map(({ object: { metadata } }) => [metadata.name, metadata.uid]));
const limits = (wanted.length > 0 ? wanted : [...firstOfName.values()]).map((text) => text.split(':'));
const NOISE =
  /^(image|imageID|containerID|hostIPs?|podIPs?|qosClass|volumeMounts|user|(allocated)?[rR]esources|lastProbeTime)$/;
const seen = new Map<string, { count: number; text: string }>();

for (const { at, type, object } of events) {
  const { uid, labels, deletionTimestamp, deletionGracePeriodSeconds } = object.metadata;
  const limit = limits.find(([prefix]) => uid.startsWith(prefix));
  const replica = `${labels['training.kubeflow.org/replica-type']}-${labels['training.kubeflow.org/replica-index']}`;
  const { nodeName } = object.spec;
  const event = {
    replica,
    gone: type === 'DELETED' || undefined,
    nodeName,
    deletionTimestamp,
    deletionGracePeriodSeconds,
  };
  const text = JSON.stringify({ ...event, status: object.status }, (key, value) =>
    NOISE.test(key) ? undefined : value,
  );
  const { count = 0, text: last } = seen.get(uid) ?? {};
  if (!limit || text === last || count >= Number(limit[1] ?? Infinity)) continue;
  seen.set(uid, { count: count + 1, text });
  console.log(`{"at":"${at}",${text.slice(1)}`);
}
