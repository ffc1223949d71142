// One job, its children and a clock, in memory. `pass` runs the real chart once and carries out its intents.
import * as steps from '../pod-steps.js';
import { JobActor, type Decision } from '../../../machines/job/actor.js';
import { readChild, readJobWide, readPodGroup } from '../../../machines/job/model/child.js';
import type { JobEvent } from '../../../machines/job/model/explanation.js';
import { readJob, type Job, type Settings } from '../../../machines/job/model/job.js';
import type { Kind } from '../../../machines/job/model/kind.js';
import { TRACKING_FINALIZER } from '../../../machines/job/model/names.js';
import type { Pod } from '../../../machines/job/model/pod.js';
import type { Enquiry, Findings, NodesFinding } from '../../../machines/job/observe/findings.js';
import type { Draft, Replica } from '../../../machines/job/observe/replica.js';
import type { Observation } from '../../../machines/job/observe/observation.js';
import { readPod } from '../../../machines/job/observe/read-pod.js';
import { buildJobWide } from '../../../machines/job/plan/job-wide.js';
import { buildPodGroup } from '../../../machines/job/plan/pod-group.js';
import { podBuilder } from '../../../machines/job/plan/pod.js';
import { buildService } from '../../../machines/job/plan/service.js';
import { TFJOB } from '../../../machines/kinds/tfjob/kind.js';
import { ApiServer } from './api-server.js';

export const T0 = Date.parse('2026-01-01T00:00:00Z');
export const template = (container = {}, pod = {}) => ({
  spec: { containers: [{ name: 'tensorflow', image: 'tf', ...container }], ...pod },
});
type Loose = ReturnType<typeof JSON.parse>;
const json = (value: unknown) => JSON.parse(JSON.stringify(value));

export interface Given {
  kind?: Kind;
  policy?: string;
  runPolicy?: object;
  spec?: object;
  options?: Record<string, string>;
  settings?: Settings;
  name?: string;
  /** Laid over each template's pod spec. */
  podSpec?: object;
}

export class World {
  now = T0;
  readonly job;
  readonly #server = new ApiServer({ now: () => this.now, graceSeconds: 30, admitPod: (pod) => this.admit(pod) });
  /** By name. A test may change them in place. */
  readonly pods: Map<string, Loose> = this.#server.stored.Pod;
  readonly services: Map<string, Loose> = this.#server.stored.Service;
  podGroup;
  autoscaler;
  events: JobEvent[] = [];
  /** Such as `create Pod j-worker-0`, since the last `settle`. */
  writes: string[] = [];
  decision!: Decision;
  extra: Draft<Partial<Observation>> = {};
  deleted = false;
  /** How far the nodes' clocks are ahead. */
  nodeSkewMs = 0;
  /** What the API server does not know, by lower-case type. A dry run is made only once `find` has been called. */
  unknownFields: Record<string, string[]> = {};
  /** The nodes whose Leases stand still. Any other renews its own every 10 s. */
  deadNodes = new Set<string>();
  /** The nodes whose Leases have been read, since the last `settle`. */
  leasesRead: string[] = [];
  #nodes: NodesFinding | undefined;
  /** Stands for a mutating webhook. */
  admit = (_pod): unknown => undefined;
  #watching = true;
  #actor = new JobActor();
  #seen = new Map<string, Pod>();
  #gone: Pod[] = [];

  constructor(
    replicas: Record<string, number | object>,
    readonly given: Given = {},
  ) {
    const group = (value: number | object) => ({
      restartPolicy: given.policy,
      template: template({ name: this.kind.container }, given.podSpec),
      ...(typeof value === 'number' ? { replicas: value } : value),
    });
    this.#server.watch('Pod', ({ type, object }) => {
      const view = this.#look(object);
      if (type === 'DELETED' && this.#watching) this.#gone.push({ ...view, gone: true, held: false });
    });
    const annotations = Object.entries(given.options ?? {}).map(([name, value]) => [`tfjob-operator/${name}`, value]);
    this.job = {
      metadata: {
        name: given.name ?? 'j',
        namespace: 'n',
        uid: 'job-1',
        resourceVersion: '1',
        generation: 1,
        annotations: Object.fromEntries(annotations),
      },
      spec: {
        [this.kind.replicaSpecsField]: Object.fromEntries(
          Object.entries(replicas).map(([type, value]) => [type, group(value)]),
        ),
        runPolicy: { ...given.runPolicy },
        ...given.spec,
      },
    };
  }

  get kind() {
    return this.given.kind ?? TFJOB;
  }
  get status() {
    return this.job.status ?? {};
  }
  get state() {
    return `${this.decision.state}.${this.decision.substate}`;
  }
  /** Such as `Created, !Running, Failed`. */
  get conditions() {
    return this.status.conditions.map(({ type, status }) => (status === 'True' ? type : `!${type}`)).join(', ');
  }
  get lastMessage() {
    return this.status.conditions.at(-1).message;
  }
  counts(type = 'Worker') {
    const { active = 0, succeeded = 0, failed = 0 } = this.status.replicaStatuses[type];
    return `${active}/${succeeded}/${failed}`;
  }
  count(prefix: string) {
    return this.writes.filter((write) => write.startsWith(`${prefix} `)).length;
  }
  pod(name: string) {
    return this.pods.get(`j-${name}`);
  }

  pass(podsConfirmed = false): Decision {
    const settings = this.given.settings ?? {};
    const job = readJob(json(this.job), this.kind, settings);
    const observation = {
      now: this.now,
      settings,
      job,
      pods: [...[...this.pods.values()].map((pod) => this.#look(pod)), ...this.#gone],
      services: [...this.services.values()].map((service) => readChild(service, job.name, this.kind)),
      podGroup: this.podGroup && readPodGroup(this.podGroup, job.name, this.kind),
      jobWide: this.autoscaler && [readJobWide(this.autoscaler, job.name, this.kind, this.kind.jobWideChildren![0]!)],
      podsConfirmed,
      ...this.extra,
      ...(this.#nodes && { findings: { fields: new Map(), ...this.extra.findings, nodes: this.#nodes } }),
    };
    const decision = (this.decision = this.#actor.decide(observation));
    if (decision.needsLivePods) return this.pass(true);
    if (decision.fieldCheck) {
      const { generation } = job;
      const labels = decision.fieldCheck.replicas.map(({ group }) => group.label);
      this.writes.push(...labels.map((label) => `check Pod ${label}`));
      const found = labels.map((label) => [label, { generation, unknown: this.unknownFields[label] ?? [] }] as const);
      return this.find({ fields: new Map([...(this.extra.findings?.fields ?? []), ...found]) }).pass();
    }
    this.#gone = [];
    for (const enquiry of decision.enquiries ?? []) if (enquiry.type === 'nodes') this.#readLeases(enquiry);
    for (const intent of decision.intents) {
      if (intent.type === 'writeStatus') {
        this.job.status = json(intent.status);
        this.writes.push('write status');
        this.events.push(...intent.events);
      } else if (intent.type === 'create') {
        const build = podBuilder(job, intent.blueprint, settings, 0);
        for (const replica of intent.pods) if (!this.#refusesFields(job, replica)) this.#create(build(replica));
        for (const replica of intent.services) this.#create(buildService(job, intent.blueprint, replica, 0));
      } else if (intent.type === 'delete') {
        for (const { kind, child, force } of intent.deletions) {
          this.writes.push(`delete ${kind} ${child.name}`);
          if (kind === 'PodGroup') this.podGroup = undefined;
          else if (kind === 'HorizontalPodAutoscaler') this.autoscaler = undefined;
          else this.#server.delete(kind, child.name, { gracePeriodSeconds: force ? 0 : undefined });
        }
      } else if (intent.type === 'stop') {
        for (const { name } of intent.pods) {
          this.writes.push(`stop Pod ${name}`);
          this.pods.get(name).spec.activeDeadlineSeconds = 1;
        }
      } else if (intent.type === 'hold') {
        for (const { name } of intent.pods) {
          this.writes.push(`hold Pod ${name}`);
          (this.pods.get(name).metadata.finalizers ??= []).push(TRACKING_FINALIZER);
        }
      } else if (intent.type === 'release') {
        for (const { name, uid } of intent.pods) {
          this.writes.push(`release Pod ${name}`);
          if (this.pods.get(name)?.metadata.uid === uid) this.#server.lift(name, TRACKING_FINALIZER);
        }
      } else if (intent.type === 'syncPodGroup') {
        this.writes.push('sync PodGroup j');
        this.podGroup = { ...this.podGroup, ...json(buildPodGroup(job, intent.spec, settings.gangScheduler, 0)) };
      } else if (intent.type === 'syncJobWide') {
        this.writes.push('sync HorizontalPodAutoscaler j');
        this.autoscaler = json(buildJobWide(job, intent, 0));
      } else if (intent.type === 'deleteJob') this.deleted = true;
    }
    return decision;
  }

  /** Passes until one writes nothing, waiting only for a status write that is held back. */
  settle(): this {
    this.writes = [];
    this.events = [];
    this.leasesRead = [];
    this.#watching = true;
    let lastCause: string | undefined;
    for (let passes = 0; !this.deleted; passes++) {
      if (passes > 100) throw new Error(`never came to rest: ${this.writes.slice(-5).join()}`);
      const before = this.writes.length;
      const { timer, statusDueAt, cause, enquiries } = this.pass();
      if (enquiries?.some(({ type }) => type === 'nodes')) continue;
      if (statusDueAt !== undefined && statusDueAt < (timer?.at ?? Infinity)) this.now = statusDueAt;
      else if (this.writes.length === before && (cause === undefined || cause === lastCause)) break;
      lastCause = cause;
    }
    return this;
  }

  /** As `settle`, and lets the time pass for which an episode collects, or this much of it. */
  judge(seconds = 600): this {
    const until = this.now + seconds * 1000;
    const { writes, events, leasesRead } = this.settle();
    while (this.decision.substate === 'judging' && this.now < until) {
      this.now = Math.min(until, this.decision.timer!.at);
      this.settle();
      writes.push(...this.writes);
      events.push(...this.events);
      leasesRead.push(...this.leasesRead);
    }
    return Object.assign(this, { writes, events, leasesRead });
  }

  /** Creates the children and has them all run. */
  start(): this {
    return this.settle().run().settle();
  }

  after(seconds: number): this {
    this.now += seconds * 1000;
    return this;
  }

  edit(change: (spec) => unknown): this {
    change(this.job.spec);
    this.job.metadata.generation++;
    return this;
  }

  suspend(suspend = true): this {
    return this.edit((spec) => (spec.runPolicy.suspend = suspend));
  }

  scale(replicas: number, type = 'Worker'): this {
    return this.edit((spec) => (spec[this.kind.replicaSpecsField][type].replicas = replicas));
  }

  /** The named pods, or all that are pending. */
  run(...names: string[]): this {
    const pods = names.length
      ? names.map((name) => this.pod(name))
      : [...this.pods.values()].filter((pod) => !pod.status);
    for (const pod of pods)
      pod.status = steps.start()({ metadata: pod.metadata, spec: pod.spec }, this.now + this.nodeSkewMs);
    return this;
  }

  set(name: string, status: object): this {
    this.pod(name).status = status;
    this.#look(this.pod(name));
    return this;
  }

  /** Each step is one event of the watch. No pass runs between them. */
  play(names: string, ...played: steps.Step[]): this {
    for (const name of names.split(' '))
      for (const step of played) this.set(name, step(this.pod(name), this.now + this.nodeSkewMs));
    return this;
  }

  /** Answers the enquiry into the logs that is due. The next pass is shown the finding. */
  hear(result: 'heard' | 'silent' | 'blind', details = {}): this {
    const enquiry = this.pass().enquiries?.find((each) => each.type === 'logs');
    if (!enquiry) throw new Error('no look at the logs is due');
    const { now } = this;
    const usual = { lineAt: now, cause: 'it is dark', since: now - enquiry.seconds * 1000 };
    return this.find({ logs: { ...usual, watch: enquiry.watch, askedAt: now, answeredAt: now, result, ...details } });
  }

  find(findings: Partial<Findings>): this {
    this.extra = { ...this.extra, findings: { fields: new Map(), ...this.extra.findings, ...findings } };
    return this;
  }

  /** Until the next `settle`, by a new instance, nothing is seen. */
  stopOperator(): this {
    this.#watching = false;
    this.#actor = new JobActor();
    this.#seen.clear();
    delete this.extra.findings;
    this.#nodes = undefined;
    this.#gone = [];
    return this;
  }

  /** The API server's last event on a pod, as it stands. */
  drop(name: string): this {
    const pod = this.pod(name);
    this.pods.delete(pod.metadata.name);
    if (this.#watching) this.#gone.push({ ...this.#look(pod), gone: true });
    return this;
  }

  restart(name: string, restartCount: number): this {
    this.pod(name).status.containerStatuses[0].restartCount = restartCount;
    return this;
  }

  exited(exitCode: number, reason?: string) {
    const pod = { metadata: this.job.metadata, spec: { containers: [{ name: this.kind.container }] } };
    return steps.exit(exitCode, { container: this.kind.container, reason })(pod, this.now).containerStatuses![0];
  }

  /** The container's exit and the pod's last phase, in one event. */
  exit(names: string, exitCode: number, status = {}): this {
    const ended = steps.together(steps.exit(exitCode, { container: this.kind.container }), steps.finish());
    return this.play(names, (pod, now) => ({ ...ended(pod, now), ...status }));
  }

  /** The program exits, and the kubelet does what the pod's restart policy says. */
  crash(names: string, exitCode = 1, log?: string): this {
    for (const name of names.split(' ')) {
      const then = this.pod(name).spec.restartPolicy === 'Never' ? steps.finish() : steps.restart();
      this.play(name, steps.exit(exitCode, { container: this.kind.container, log }), then);
    }
    return this;
  }

  /** The old pods go, any delay passes, and the new ones run on nodes of their own. */
  startAfresh(): this {
    return this.terminate().settle().after(300).settle().spread().run().settle();
  }

  /** Ended by its node, and left in place. */
  evict(name: string, exitCode = 137): this {
    return this.play(
      name,
      steps.together(steps.exit(exitCode, { container: this.kind.container }), steps.evict('memory')),
    );
  }

  /** Pods on a node stay terminating when deleted. */
  bind(): this {
    for (const pod of this.pods.values()) pod.spec.nodeName = 'node';
    return this;
  }

  /** Each pod gets a node that is named after its replica. */
  spread(): this {
    for (const pod of this.pods.values()) pod.spec.nodeName ??= `node-of-${pod.metadata.name.slice(2)}`;
    return this;
  }

  /** Its Lease stops. Nothing shows on the pod until the test plays `fallSilent`. */
  killNodeOf(name: string): this {
    this.deadNodes.add(this.pod(name).spec.nodeName);
    return this;
  }

  /** The kubelets that are alive stop the pods that have been deleted, and confirm it. */
  terminate(exitCode = 143): this {
    for (const { metadata, spec } of this.pods.values()) {
      if (!metadata.deletionGracePeriodSeconds || this.deadNodes.has(spec.nodeName)) continue;
      const name = metadata.name.slice(2);
      this.play(name, steps.together(steps.stop(exitCode), steps.finish())).remove(name);
    }
    return this;
  }

  drain(name: string): this {
    this.pod(name).spec.nodeName ??= 'node';
    this.#server.delete('Pod', `j-${name}`);
    return this;
  }

  remove(...names: string[]): this {
    for (const name of names) this.#server.delete('Pod', `j-${name}`, { gracePeriodSeconds: 0 });
    return this;
  }

  /** As if it went while no operator was watching. */
  vanish(...names: string[]): this {
    for (const name of names) this.pods.delete(`j-${name}`);
    return this;
  }

  #refusesFields({ options, generation, name }: Job, { group: { label }, index }: Replica) {
    const unknown = this.unknownFields[label];
    if (!options.strictFields || !unknown?.length) return false;
    const pod = `${name}-${label}-${index}`;
    const detail = `strict decoding error: unknown field "${unknown[0]}"`;
    this.writes.push(`refuse Pod ${pod}`);
    this.extra.refusals = [{ kind: 'Pod', name: pod, label, reason: 'CreateFailed', detail, retryAt: Infinity }];
    this.find({ fields: new Map([...(this.extra.findings?.fields ?? []), [label, { generation, unknown }]]) });
    return true;
  }

  #readLeases({ since, nodes }: Extract<Enquiry, { type: 'nodes' }>) {
    const { now } = this;
    const { firstAskedAt = now, nodes: known = [] } = this.#nodes?.since === since ? this.#nodes : {};
    const stateOf = (node: string) => (this.deadNodes.has(node) || now < firstAskedAt + 10_000 ? 'unchanged' : 'alive');
    const states = new Map([...known, ...nodes.map((node) => [node, stateOf(node)] as const)]);
    this.#nodes = { since, firstAskedAt, askedAt: now, answeredAt: now, nodes: states };
    this.leasesRead.push(...nodes);
  }

  #look(pod): Pod {
    const view = readPod(pod, this.job.metadata.name, this.kind, this.#seen.get(pod.metadata.uid));
    if (this.#watching) this.#seen.set(view.uid, view);
    return view;
  }

  #create(manifest: object) {
    const { kind, metadata } = this.#server.create(json(manifest).kind, json(manifest));
    this.writes.push(`create ${kind} ${metadata.name}`);
  }
}
