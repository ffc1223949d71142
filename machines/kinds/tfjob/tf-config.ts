// TF_CONFIG, byte for byte as upstream writes it: no whitespace, and the keys in its order.
import type { Variable } from '../../job/model/api.js';
import type { Cluster } from '../../job/model/kind.js';
import type { ReplicaGroup } from '../../job/model/spec.js';
import { MAX_VARIABLE_BYTES, describeOversize, listBytes } from '../variable-size.js';
import { PARAMETER_SERVER, WORKER, type TFJobFields } from './spec.js';

/** The variable's name, the keys and the task: all of it but the addresses. */
const FRAME_BYTES = 192;

/** A job of one replica gets no TF_CONFIG. */
export function tfConfigVariables(
  { groups, address }: Cluster,
  { dynamicWorkers }: TFJobFields,
): (group: ReplicaGroup, index: number) => Variable[] {
  if (groups.reduce((sum, { known, size = 0 }) => sum + (known ? size : 0), 0) === 1) return () => [];
  const addresses = (group: ReplicaGroup, count = group.size ?? 0): string[] =>
    Array.from({ length: count }, (_, index) => address(group, index));
  const config = (cluster: string, group: ReplicaGroup, index: number, rest = ''): Variable[] => [
    {
      name: 'TF_CONFIG',
      value: `{"cluster":${cluster},"task":${JSON.stringify({ type: group.label, index })}${rest}}`,
    },
  ];

  if (!dynamicWorkers) {
    const cluster = JSON.stringify(Object.fromEntries(groups.map((group) => [group.label, addresses(group)])));
    return (group, index) => config(cluster, group, index, ',"environment":"cloud"');
  }
  // Workers come and go, so each task is told only of the parameter servers and of itself, at its own index.
  const serverGroup = groups.find(({ type }) => type === PARAMETER_SERVER);
  const servers = serverGroup && addresses(serverGroup);
  const sparse = (group: ReplicaGroup, index: number): object => {
    if (group.type === WORKER) return { worker: { [index]: address(group, index) }, ps: servers ?? null };
    return { worker: {}, ps: servers ?? [], [group.label]: addresses(group, index + 1) };
  };
  return (group, index) => config(JSON.stringify(sparse(group, index)), group, index);
}

export function checkTFConfigSize({ groups, address }: Cluster, { dynamicWorkers }: TFJobFields): string | undefined {
  let bytes = FRAME_BYTES;
  let total = 0;
  for (const group of groups) {
    const { type, size = 0 } = group;
    const listed = dynamicWorkers && type !== PARAMETER_SERVER ? Math.min(size, 1) : size;
    bytes += listBytes(`"${address(group, 0)}",`, listed);
    total += size;
  }
  return bytes > MAX_VARIABLE_BYTES
    ? `${describeOversize('TF_CONFIG', total, bytes)}: use fewer replicas, a shorter name or enableDynamicWorker`
    : undefined;
}
