// The writes that bring a job's children to what its state wants.
import type { ChildKind } from '../model/child.js';
import type { Refusal } from '../observe/observation.js';
import { childName, isEvaluator, type Replica } from '../observe/replica.js';
import { replicasDueAPod, serviceNeeds } from '../observe/vacancies.js';
import type { Pass } from '../observe/pass.js';
import { ownPodGroup, samePodGroup, wantedPodGroup } from '../policy/gang.js';
import { deletionsOf, jobWideDeletions, oldPodDeletions } from './deletions.js';
import { MAX_WRITES_PER_PASS, deleteIntents, type Intent } from './intents.js';
import { jobWideWrites } from './job-wide.js';

/** Which missing replicas a substate lets the job create. */
export type Creations = 'all' | 'evaluators' | 'none';

export function suspendedWrites(pass: Pass): Intent[] {
  const { job, services } = pass;
  return deleteIntents([...oldPodDeletions(pass), ...deletionsOf('Service', services, job), ...jobWideDeletions(pass)]);
}

export function activeWrites(pass: Pass, creations: Creations, refusals: readonly Refusal[]): Intent[] {
  const { job, inventory, ledger } = pass;
  const services = serviceNeeds(pass);
  const isRefused = (kind: ChildKind, replica: Replica | undefined): boolean =>
    pass.namesake !== undefined ||
    refusals.some(
      (refusal) =>
        refusal.kind === kind &&
        (refusal.label === undefined
          ? refusal.name === childName(job.name, replica)
          : refusal.label === replica?.group.label),
    );
  const allowed = <Wanted extends Replica | undefined>(kind: ChildKind, replicas: readonly Wanted[]): Wanted[] =>
    creations === 'none' ? [] : replicas.filter((replica) => !isRefused(kind, replica)).slice(0, MAX_WRITES_PER_PASS);
  const due = replicasDueAPod(pass).filter((replica) => creations !== 'evaluators' || isEvaluator(job, replica));
  const create = { pods: allowed('Pod', due), services: allowed('Service', services.missing) };
  const blueprint = { groups: inventory.groups, lead: inventory.lead, ledger };
  return [
    ...(isRefused('PodGroup', undefined) ? [] : podGroupWrites(pass)),
    ...deleteIntents([...oldPodDeletions(pass), ...deletionsOf('Service', services.surplus, job)]),
    ...(create.pods.length + create.services.length > 0 ? [{ type: 'create', blueprint, ...create } as const] : []),
    // Last, so that trouble with them holds nothing else up.
    ...jobWideWrites(pass, (kind) => isRefused(kind, undefined)),
  ];
}

function podGroupWrites(pass: Pass): Intent[] {
  const existing = ownPodGroup(pass);
  if (!pass.settings.gangScheduler || (pass.podGroup && !existing)) return [];
  const spec = wantedPodGroup(pass);
  return existing && samePodGroup(spec, existing.spec) ? [] : [{ type: 'syncPodGroup', spec, existing }];
}
