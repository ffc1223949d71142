// The variables of `torch.distributed`, and those that stand for torchrun's flags (`PET_…`), in upstream's order.
import type { Container, Variable } from '../../job/model/api.js';
import type { Cluster } from '../../job/model/kind.js';
import type { ReplicaGroup } from '../../job/model/spec.js';
import { MASTER, WORKER, groupOf, variablesOf } from '../common.js';
import type { Elastic, PyTorchFields } from './spec.js';

/** Each says one thing, to a program and to torchrun. */
const TWINS = [
  ['MASTER_PORT', 'PET_MASTER_PORT'],
  ['MASTER_ADDR', 'PET_MASTER_ADDR'],
  ['WORLD_SIZE'],
  ['RANK', 'PET_NODE_RANK'],
];

export function torchVariables(
  cluster: Cluster,
  { nprocPerNode, elastic }: PyTorchFields,
): (group: ReplicaGroup, index: number, container: Container) => Variable[] {
  const { groups, size, host } = cluster;
  const master = groupOf(groups, MASTER);
  const head = master ?? (elastic ? undefined : groupOf(groups, WORKER));
  const processes = /^\+?\d{1,9}$/.test(nprocPerNode ?? '') ? Number(nprocPerNode) : 1;
  const launch = [
    ...variablesOf({ PET_NPROC_PER_NODE: nprocPerNode }),
    ...(elastic ? rendezvous(cluster, elastic) : variablesOf({ PET_NNODES: size })),
  ];
  return (group, index, container) => {
    const rank = master && group.type === WORKER ? index + 1 : index;
    const place = head
      ? variablesOf({
          MASTER_PORT: head.port,
          PET_MASTER_PORT: head.port,
          MASTER_ADDR: host(head, 0),
          PET_MASTER_ADDR: host(head, 0),
          WORLD_SIZE: size * processes,
          RANK: rank,
          PET_NODE_RANK: rank,
        })
      : [];
    return [...variablesOf({ PYTHONUNBUFFERED: 1 }), ...(master ? place : unlessSet(place, container)), ...launch];
  };
}

/** Upstream gives a job with no master none of these, so its author may have. What `envFrom` brings cannot be seen. */
function unlessSet(variables: readonly Variable[], { env = [], envFrom = [] }: Container): Variable[] {
  const taken = TWINS.filter((twins) => env.some(({ name }) => twins.includes(name))).flat();
  return envFrom.length > 0 ? [] : variables.filter(({ name }) => !taken.includes(name));
}

function rendezvous({ groups, host }: Cluster, { policy, nodes }: Elastic): Variable[] {
  const workers = groups.find(({ type }) => type === WORKER);
  return variablesOf({
    PET_RDZV_ENDPOINT: workers && `${policy.rdzvHost ?? host(workers, 0)}:${policy.rdzvPort ?? workers.port}`,
    PET_RDZV_BACKEND: policy.rdzvBackend ?? 'c10d',
    PET_NNODES: `${nodes.least}:${nodes.most}`,
    PET_MAX_RESTARTS: policy.maxRestarts,
    PET_NPROC_PER_NODE: policy.nProcPerNode,
    PET_RDZV_ID: policy.rdzvId,
    PET_RDZV_CONF: policy.rdzvConf?.map(({ key = '', value = '' }) => `${key}=${value}`).join() || undefined,
    // torchrun reads it as a number.
    PET_STANDALONE: policy.standalone ? 1 : undefined,
  });
}
