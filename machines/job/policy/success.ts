// When a job has succeeded: its lead decides.
import { CLOCK_MARGIN_MS } from '../model/time.js';
import type { Replica } from '../observe/replica.js';
import type { Pass } from '../pass.js';
import { activeDeadline } from './deadlines.js';

export function isLeadRunning({ inventory }: Pass): boolean {
  return inventory.lead?.replicas.some(({ podState }) => podState === 'running') ?? false;
}

/** Work that ended by the deadline stands, however late we look; work that ended after it does not. */
export function hasLeadSucceeded(pass: Pass): boolean {
  if (pass.ledger.leadSucceededAt !== undefined) return true;
  const deadline = (activeDeadline(pass.job) ?? Infinity) + CLOCK_MARGIN_MS;
  const endOf = ({ pod }: Replica): number =>
    (pass.job.options.completeByContainer ? pod?.exit : pod?.outcome)?.at ?? 0;
  return decidingReplicas(pass)?.every((replica) => Math.min(endOf(replica), pass.now) <= deadline) ?? false;
}

function decidingReplicas({ job, inventory: { lead } }: Pass): readonly Replica[] | undefined {
  const first = lead?.replicas[0];
  if (!lead || first?.podState !== 'succeeded') return undefined;
  const firstDecides = job.kind.firstLeadDecides(lead, job.spec.own);
  if (firstDecides && (!first.pod || first.pod.exit?.code === 0)) return [first];
  return lead.replicas.every(({ podState }) => podState === 'succeeded') ? lead.replicas : undefined;
}
