// The people and tools that submit jobs, edit them and get in their way.
import { LABELS, OWN_PREFIX } from '../../machines/job/model/names.js';
import type { TFJob, TFJobSpec } from '../../machines/kinds/tfjob/spec.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { NAMESPACE, ownerOf, type ApiServer } from '../kit/fake/api-server.js';
import type { Kubelet } from './kubelet.js';
import type { Action, JobScript } from './scenario.js';
import type { Timeline } from './timeline.js';
import type { Truth } from './truth.js';

export class Users {
  constructor(
    private readonly timeline: Timeline,
    private readonly server: ApiServer,
    private readonly truth: Truth,
    private readonly kubelet: Kubelet,
    private readonly byDefaults: boolean,
  ) {}

  play(script: JobScript) {
    const { timeline } = this;
    if (script.squatterMs !== undefined) this.#squat(script, script.squatterMs);
    timeline.after(script.createdAt, () => this.server.create('TFJob', manifestOf(script, this.byDefaults)));
    for (const action of script.actions) timeline.after(script.createdAt + action.at, () => this.#act(script, action));
  }

  #act(script: JobScript, action: Action) {
    const { timeline, server } = this;
    const { name } = script;
    const job = server.stored.TFJob.get(name);
    if (!job) return;
    timeline.trace?.('user', `${action.type} ${name}`);
    switch (action.type) {
      case 'suspend':
        this.#setSuspend(name, true);
        timeline.after(action.forMs, () => this.#setSuspend(name, false));
        break;
      case 'scale': {
        const specs = job.spec!.tfReplicaSpecs!;
        this.#edit(job, { tfReplicaSpecs: { ...specs, Worker: { ...specs.Worker, replicas: action.workers } } });
        break;
      }
      case 'editOptions': {
        // Once a job has started, a bad option must not fail it, nor may its kind of Service change.
        if (!job.status?.startTime) return;
        const { [`${OWN_PREFIX}service`]: service, ...others } = job.metadata.annotations!;
        const annotations = {
          ...others,
          [`${OWN_PREFIX}typo`]: 'x',
          ...(!service && { [`${OWN_PREFIX}service`]: 'per-job' }),
        };
        server.update('TFJob', { ...job, metadata: { ...job.metadata, annotations } });
        break;
      }
      case 'recreate':
        server.delete('TFJob', name);
        timeline.after(action.afterMs, () => server.create('TFJob', manifestOf(script, false)));
        break;
      case 'delete':
        server.delete('TFJob', name);
        break;
      case 'deleteService': {
        const services = [...server.stored.Service.values()].filter((service) => ownerOf(service) === job.metadata.uid);
        if (services.length === 0) return;
        server.delete('Service', timeline.random.pick(services).metadata.name);
        break;
      }
      default: {
        const pods = this.truth.jobs.get(job.metadata.uid)!.pods.filter(({ gone }) => !gone);
        if (pods.length > 0) this.kubelet.disrupt(timeline.random.pick(pods), action.type);
        return;
      }
    }
    timeline.count(`user: ${action.type}`);
  }

  #setSuspend(name: string, suspend: boolean) {
    const job = this.server.stored.TFJob.get(name);
    const runPolicy = job?.spec?.runPolicy;
    if (job && !runPolicy?.suspend === suspend) this.#edit(job, { runPolicy: { ...runPolicy, suspend } });
  }

  #edit(job: TFJob, spec: TFJobSpec) {
    const metadata = { ...job.metadata, generation: job.metadata.generation! + 1 };
    this.server.update('TFJob', { ...job, metadata, spec: { ...job.spec, ...spec } });
  }

  /** An ownerless pod that has succeeded, and looks in every other way like the job's own. */
  #squat({ name: job }: JobScript, forMs: number) {
    const { timeline, server } = this;
    const name = `${job}-worker-0`;
    const labels = {
      [LABELS.operator]: TFJOB.controllerName,
      [LABELS.job]: job,
      [LABELS.type]: 'worker',
      [LABELS.index]: '0',
      ...(timeline.random.chance(0.5) && { [LABELS.shard]: shardOf(`${NAMESPACE}/${job}`).toString(16) }),
    };
    const containerStatuses = [{ name: 'tensorflow', state: { terminated: { exitCode: 0 } } }];
    server.create('Pod', { metadata: { name, labels }, status: { phase: 'Succeeded', containerStatuses } });
    timeline.count("user: takes a pod's name");
    timeline.after(forMs, () => server.stored.Pod.has(name) && server.delete('Pod', name));
  }
}

export function defaultsOf({
  options,
  cleanPodPolicy,
  backoffLimit,
  activeDeadlineSeconds,
  ttlSecondsAfterFinished,
}: JobScript) {
  return { options, runPolicy: { cleanPodPolicy, backoffLimit, activeDeadlineSeconds, ttlSecondsAfterFinished } };
}

function manifestOf(script: JobScript, byDefaults: boolean) {
  const { name, plot, groups, gpus, misspelt } = script;
  const { options, runPolicy } = byDefaults ? { options: {}, runPolicy: {} } : defaultsOf(script);
  const entries = Object.entries({
    ...options,
    ...(plot === 'invalid' && !script.options['strict-fields'] && { restart: 'sometimes' }),
  });
  const annotations = Object.fromEntries(entries.map(([option, value]) => [OWN_PREFIX + option, String(value)]));
  const training = {
    name: 'tensorflow',
    image: 'tensorflow',
    resources: gpus ? { limits: { 'nvidia.com/gpu': String(gpus) } } : {},
  };
  const containers = [training, ...(script.options.completion ? [{ name: 'mesh', image: 'mesh' }] : [])];
  const others = misspelt ? { nodeselector: {} } : {};
  const replicaSpec = ({ replicas, policy }: JobScript['groups'][string]) => {
    if (policy !== 'OnFailure' || !script.ownRestartPolicy)
      return { replicas, restartPolicy: policy, template: { spec: { containers, ...others } } };
    const own = containers.with(0, { ...containers[0]!, restartPolicy: policy });
    return { replicas, restartPolicy: 'Never', template: { spec: { containers: own, ...others } } };
  };
  const spec: TFJobSpec = {
    tfReplicaSpecs: Object.fromEntries(Object.entries(groups).map(([type, group]) => [type, replicaSpec(group)])),
    successPolicy: script.allWorkers ? 'AllWorkers' : undefined,
    runPolicy: {
      ...runPolicy,
      managedBy: plot === 'foreign' ? 'kueue.x-k8s.io/multikueue' : undefined,
    },
  };
  return { metadata: { name, annotations }, spec };
}
