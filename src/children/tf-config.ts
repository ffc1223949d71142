// TF_CONFIG, byte for byte as upstream writes it: no whitespace, and the keys in its order.
import type { Group, Replica } from '../../machines/tfjob/census.js';
import type { Blueprint } from '../../machines/tfjob/intents.js';
import type { Job } from '../../machines/tfjob/job.js';
import { domainSuffix, replicaName } from '../../machines/tfjob/names.js';
import { PARAMETER_SERVER, WORKER } from '../../machines/tfjob/tensorflow.js';

/** The cluster is written once, however many replicas ask. A job of one replica gets no TF_CONFIG. */
export function tfConfigs(
  job: Job,
  { groups, ledger }: Blueprint,
  clusterDomain: string | undefined,
): (replica: Replica) => string | undefined {
  if (groups.reduce((sum, group) => sum + (group.known ? group.size : 0), 0) === 1) return () => undefined;
  const suffix = domainSuffix(job, ledger.perJobService === true, clusterDomain);
  const address = ({ label, port }: Group, index: number): string =>
    `${replicaName(job.name, label, index)}${suffix}:${port}`;
  const addresses = (group: Group, count = group.size): string[] =>
    Array.from({ length: count }, (_, index) => address(group, index));
  const task = ({ group, index }: Replica): string => JSON.stringify({ type: group.label, index });

  if (!job.spec.dynamicWorkers) {
    const cluster = JSON.stringify(Object.fromEntries(groups.map((group) => [group.label, addresses(group)])));
    return (replica) => `{"cluster":${cluster},"task":${task(replica)},"environment":"cloud"}`;
  }
  // Workers come and go, so each task is told only of the parameter servers and of itself, at its own index.
  const serverGroup = groups.find(({ type }) => type === PARAMETER_SERVER);
  const servers = serverGroup && addresses(serverGroup);
  const sparse = ({ group, index }: Replica): object => {
    if (group.type === WORKER) return { worker: { [index]: address(group, index) }, ps: servers ?? null };
    return { worker: {}, ps: servers ?? [], [group.label]: addresses(group, index + 1) };
  };
  return (replica) => `{"cluster":${JSON.stringify(sparse(replica))},"task":${task(replica)}}`;
}
