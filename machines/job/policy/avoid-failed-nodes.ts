// `avoid-failed-nodes`: a new pod prefers, and never requires, other nodes than those in the job's record.
import type { PodSpec } from '../model/api.js';
import type { Job } from '../model/job.js';
import { PEER_DISRUPTED, type Ledger } from '../model/ledger.js';

/** The highest that a preference can have. */
const WEIGHT = 100;

export function affinityFor(job: Job, ledger: Ledger, spec: PodSpec | undefined): PodSpec['affinity'] {
  const { affinity, nodeName } = spec ?? {};
  if (!job.options.avoidFailedNodes || nodeName) return affinity;
  const troubles = [...(ledger.failures ?? []), ...(ledger.disruptions ?? [])];
  const nodes = new Set(troubles.flatMap(({ node, reason }) => (node && reason !== PEER_DISRUPTED ? node : [])));
  if (nodes.size === 0) return affinity;
  // A field's requirement takes one value, and a term's requirements must all hold.
  const matchFields = [...nodes].map((node) => ({ key: 'metadata.name', operator: 'NotIn', values: [node] }));
  const own = affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const preferredDuringSchedulingIgnoredDuringExecution = [...own, { weight: WEIGHT, preference: { matchFields } }];
  return { ...affinity, nodeAffinity: { ...affinity?.nodeAffinity, preferredDuringSchedulingIgnoredDuringExecution } };
}
