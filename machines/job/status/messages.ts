// How a pod's end is put into words, for the status, the ledger and Events alike.
import { DELETED, PEER_DISRUPTED, type Disruption } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import { withoutFullStop } from '../model/text.js';

/** One clause on how a pod failed, with no full stop. */
export function describeFailure({ name, crash, blocker, mark }: Pod): string {
  const ended = mark && mark.by !== 'cluster' ? mark : blocker?.container ? undefined : blocker;
  const podCause = ended ? `${ended.reason}: ${withoutFullStop(ended.message)}` : '';
  if (!crash) return `Pod ${name} failed${podCause && ` (${podCause})`}`;
  const cause = crash.reason === 'OOMKilled' ? 'OOMKilled: it ran out of memory' : podCause;
  return `Pod ${name} failed: container ${crash.container} exited with code ${crash.code}${cause && ` (${cause})`}`;
}

/** One clause, with no full stop. */
export function describeDisruption({ pod, node, reason, message }: Disruption): string {
  if (reason === DELETED) return `Pod ${pod} was deleted`;
  if (reason === PEER_DISRUPTED) return `Pod ${pod} failed at no cost (${reason}: ${message})`;
  const cause = message ? `${reason}: ${withoutFullStop(message)}` : reason;
  return `Pod ${pod} was disrupted${node ? ` on node ${node}` : ''} (${cause})`;
}
