// What really happened to each job, which the operator is judged by. An ending that the operator cannot be held to is
// excused here, by a named `Limit`. docs/simulation.md explains each.
import type { PodObject, TFJob } from '../../machines/tfjob/api.js';
import { EMPTY_LEDGER, readLedger, recordOf } from '../../machines/tfjob/ledger.js';
import { LABELS, POD_ANNOTATIONS } from '../../machines/tfjob/names.js';
import { ownerOf, type ApiServer, type Change } from './api-server.js';
import type { JobScript, Scenario } from './scenario.js';
import type { Timeline } from './timeline.js';

export type Limit =
  | 'ended and deleted unseen'
  | 'replaced while the watch lagged'
  | 'ended as the job was suspended'
  | 'ended as it was scaled away'
  | 'ended in a round that was also disrupted'
  | 'lost unseen before its round was complete'
  | 'made by a create that landed late';

export interface Ending {
  pod: PodTruth;
  /** `failure` is retried with a new pod and `restart` in place. Each costs one retry. */
  kind: 'success' | 'fatal' | 'failure' | 'restart';
  at: number;
  version: number;
  /** The pod's container restarts, this one included. */
  restarts: number;
  stored: boolean;
  /** It may be counted, once, or not at all. */
  excused?: Limit;
  /** A whole-job restart has come since, so a success no longer stands. */
  superseded?: boolean;
}

export const isTrue = ({ status }: TFJob, type: string) =>
  status?.conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;

export const verdictOf = (job: TFJob) =>
  isTrue(job, 'Succeeded') ? 'Succeeded' : isTrue(job, 'Failed') ? 'Failed' : undefined;

export class PodTruth {
  readonly label: string;
  readonly index: number;
  readonly replica: string;
  readonly run: number;
  readonly attempt: number;
  readonly earlierRetries: number;
  gone = false;
  /** When it was first deleted or disrupted. */
  disturbedAt: number | undefined;
  /** A suspension was stored before it ended. */
  suspended = false;
  /** Its create was overtaken by later writes. */
  late = false;
  nodeLost = false;
  /** It failed only because a peer was lost. */
  collateral = false;

  constructor(
    readonly job: JobTruth,
    public object: PodObject,
    readonly createdAt: number,
  ) {
    const { labels = {}, annotations = {} } = object.metadata;
    this.label = labels[LABELS.type]!;
    this.index = Number(labels[LABELS.index]);
    this.replica = `${this.label}-${this.index}`;
    this.run = Number(annotations[POD_ANNOTATIONS.run] ?? 0);
    this.attempt = Number(annotations[POD_ANNOTATIONS.attempt] ?? 0);
    this.earlierRetries = Number(annotations[POD_ANNOTATIONS.retries] ?? 0);
  }

  get hasEnded() {
    return this.job.endings.some(({ pod, kind }) => pod === this && kind !== 'restart');
  }

  get wasScaledAway() {
    return this.label === 'worker' && this.index >= this.job.fewestWorkers;
  }

  get record() {
    return recordOf(this.job.ledger, this.label, this.index);
  }

  /** The stored status says that whatever this pod does from now on counts for nothing. */
  get disowned() {
    return this.suspended || this.run < this.job.ledger.run || this.attempt < this.record.attempt;
  }
}

export class JobTruth {
  readonly pods: PodTruth[] = [];
  readonly endings: Ending[] = [];
  readonly setbacksLeft: string[];
  /** Under `restart: job`, the runs that cannot go on, and why. */
  readonly fallenRuns = new Map<number, 'failure' | 'disruption'>();
  ledger = EMPTY_LEDGER;
  deleted = false;
  /** The fewest that it has been scaled down to. */
  fewestWorkers = Infinity;
  /** In this run. */
  resized = false;
  suspendAskedAt: number | undefined;
  wasSuspended = false;
  /** While the verdict waits for the evaluator, a success stands even if workers are added. */
  sealedBy: string[] | undefined;
  /** Under a CRD that prunes the ledger, it changed hands, or the reply to a status write was lost. */
  ledgerLost = false;
  /** Its creation, or its last resumption. */
  activeSince: number;
  /** When its verdict was sent, and when it was stored. */
  decidedAt: number | undefined;
  finishedAt: number | undefined;

  constructor(
    readonly script: JobScript,
    public object: TFJob,
    now: number,
  ) {
    this.setbacksLeft = [...script.setbacks];
    this.activeSince = now;
  }

  get workers() {
    return this.object.spec!.tfReplicaSpecs!.Worker!.replicas!;
  }

  get replicas() {
    return Object.entries(this.object.spec!.tfReplicaSpecs!).flatMap(([type, spec]) =>
      Array.from({ length: spec!.replicas! }, (_, index) => `${type.toLowerCase()}-${index}`),
    );
  }

  /** The replicas whose success is the job's. */
  get deciding() {
    return this.script.allWorkers
      ? this.replicas.filter((replica) => replica.startsWith('worker'))
      : [this.script.lead];
  }

  successesOf(replica: string) {
    return this.endings.filter(
      ({ pod, kind, superseded }) => kind === 'success' && pod.replica === replica && !superseded,
    );
  }

  /** The fewest and the most retries that the job may have on record, once the operator has caught up. */
  get retries() {
    const failures = this.endings.filter(({ kind }) => kind === 'failure' || kind === 'restart');
    return { least: failures.filter(({ excused }) => !excused).length, most: failures.length };
  }
}

export class Truth {
  /** Both by UID. */
  readonly jobs = new Map<string | undefined, JobTruth>();
  readonly pods = new Map<string, PodTruth>();

  constructor(
    private readonly timeline: Timeline,
    private readonly server: ApiServer,
    private readonly scenario: Scenario,
  ) {
    server.watch<TFJob>('TFJob', (change) => this.#jobChanged(change));
    server.watch<PodObject>('Pod', (change) => this.#podChanged(change));
  }

  /** Call right before the pod's status says so. */
  noteEnding(pod: PodTruth, kind: Ending['kind'], restarts: number) {
    const { job } = pod;
    const ending = { pod, kind, restarts, at: this.timeline.now, version: this.server.version + 1, stored: false };
    job.endings.push(ending);
    if (pod.wasScaledAway) this.#excuse(ending, 'ended as it was scaled away');
    if (pod.late) this.#excuse(ending, 'made by a create that landed late');
    if (kind === 'failure') this.#noteFall(pod, 'failure');
    return ending;
  }

  /** An instance has listed these jobs' pods, and of the time before knows only what it saw up to `seenUpTo`. */
  noteGap(names: readonly string[], seenUpTo: number) {
    for (const job of this.jobs.values()) {
      if (!names.includes(job.script.name)) continue;
      if (this.scenario.pruned && seenUpTo === 0 && (job.pods.length > 0 || job.object.status)) job.ledgerLost = true;
      if (job.ledger.assembled === undefined) this.#forgetLoss(job, 'lost unseen before its round was complete');
      for (const ending of job.endings) {
        const { pod, at, version, stored } = ending;
        // The times on a pod are whole seconds, and a tie is taken for an interruption.
        const tied = pod.disturbedAt !== undefined && Math.floor(pod.disturbedAt / 1000) === Math.floor(at / 1000);
        if (!stored && version > seenUpTo && (pod.gone || tied)) this.#excuse(ending, 'ended and deleted unseen');
      }
    }
  }

  noteLateCreate(pod: PodTruth) {
    pod.late = true;
    if (!pod.disowned) this.#forgetLoss(pod.job, 'made by a create that landed late');
  }

  /** Its creator had seen the pods up to `seenUpTo`. Two pods of one attempt count as one. */
  noteReplacement({ job, replica }: PodTruth, seenUpTo: number) {
    for (const ending of job.endings) {
      const unseen = !ending.stored && ending.version > seenUpTo;
      if (unseen && ending.pod.replica === replica) this.#excuse(ending, 'replaced while the watch lagged');
    }
  }

  /** Nothing shows that a pod was lost, so it is replaced alone, and a peer that fell with it is blamed. */
  #forgetLoss(job: JobTruth, limit: Limit) {
    for (const [run, cause] of job.fallenRuns) {
      const pods = job.pods.filter((pod) => pod.run === run && !pod.disowned);
      if (cause !== 'disruption' || !pods.some(({ gone }) => gone)) continue;

      const peer = pods.find(({ collateral }) => collateral);
      this.timeline.count(`limit: ${limit}`);
      job.fallenRuns.delete(run);
      if (peer) this.#excuse(this.noteEnding(peer, 'failure', 0), limit);
    }
  }

  /** Where the ledger is pruned, a run's number may be used again, so peers are not made to fall together. */
  #noteFall({ job, run }: PodTruth, cause: 'failure' | 'disruption') {
    if (job.script.options.restart && !this.scenario.pruned && !job.fallenRuns.has(run)) job.fallenRuns.set(run, cause);
  }

  #jobChanged({ type, object, before }: Change<TFJob>) {
    const { now } = this.timeline;
    const { uid, name } = object.metadata;
    if (!before)
      this.jobs.set(
        uid,
        new JobTruth(
          this.scenario.jobs.find((script) => script.name === name)!,
          object,
          now,
        ),
      );
    const job = this.jobs.get(uid)!;
    const { workers, script } = job;
    const waits = script.options['evaluator-wait-seconds'] !== undefined;
    if (waits && job.deciding.every((replica) => job.successesOf(replica).length > 0)) job.sealedBy ??= job.deciding;
    job.object = object;
    job.resized ||= job.workers !== workers;
    job.deleted = type === 'DELETED';
    if (object.spec!.runPolicy!.suspend) job.suspendAskedAt ??= now;
    if (job.workers < workers) job.fewestWorkers = Math.min(job.fewestWorkers, job.workers);
    for (const ending of job.endings) {
      const { pod, stored } = ending;
      if (!stored && pod.label === 'worker' && pod.index >= job.workers)
        this.#excuse(ending, 'ended as it was scaled away');
    }
    if (before && object.status !== before.status) this.#statusChanged(job, before);
  }

  #statusChanged(job: JobTruth, before: TFJob) {
    const { now } = this.timeline;
    const { object, ledger: earlier } = job;
    const ledger = (job.ledger = readLedger(object.status?.ledger ?? {}));
    const suspends = isTrue(object, 'Suspended') && !isTrue(before, 'Suspended');
    const newRound = ledger.rounds > earlier.rounds;
    if (newRound) job.sealedBy = undefined;
    const resized = job.script.options.restart && ledger.run > earlier.run && job.resized;
    if (ledger.run > earlier.run) job.resized = false;
    // A pod whose end left no trace looks lost, whatever became of it.
    const seemsDisrupted =
      job.script.options.restart &&
      ledger.run > earlier.run &&
      job.endings.some(
        ({ pod, stored, excused }) => pod.run === earlier.run && !stored && excused === 'ended and deleted unseen',
      );
    for (const ending of job.endings) {
      const { pod, kind } = ending;
      if (newRound && kind === 'success') ending.superseded = true;
      if (ending.stored) continue;
      if (kind === 'success' || kind === 'fatal') ending.stored = pod.record.outcome !== undefined;
      else if (job.script.options.restart) ending.stored = (object.status?.ledger?.retries ?? 0) >= job.retries.most;
      else ending.stored = pod.record.retries >= pod.earlierRetries + ending.restarts + Number(kind === 'failure');
      if (ending.stored) continue;
      // The operator reads the pods live and then stores the suspension. It cannot do both at once.
      if (suspends && (pod.gone || ending.at >= job.suspendAskedAt!))
        this.#excuse(ending, 'ended as the job was suspended');
      if ((resized || seemsDisrupted) && kind === 'failure')
        this.#excuse(ending, 'ended in a round that was also disrupted');
    }
    if (suspends) {
      job.wasSuspended = true;
      for (const pod of job.pods) pod.suspended ||= !pod.hasEnded;
    }
    if (verdictOf(object)) job.finishedAt ??= now;
  }

  #podChanged({ type, object }: Change<PodObject>) {
    const job = this.jobs.get(ownerOf(object));
    if (!job) return;
    if (type === 'ADDED') {
      job.pods.push(new PodTruth(job, object, this.timeline.now));
      this.pods.set(object.metadata.uid, job.pods.at(-1)!);
    }
    const pod = this.pods.get(object.metadata.uid)!;
    pod.object = object;
    pod.gone = type === 'DELETED';
    if (pod.disturbedAt !== undefined || !(object.metadata.deletionTimestamp || object.status?.conditions)) return;
    pod.disturbedAt = this.timeline.now;
    if (
      !job.script.options.restart ||
      pod.disowned ||
      pod.record.outcome ||
      job.endings.some((ending) => ending.pod === pod && ending.stored)
    )
      return;
    // Which came first, a failure or the loss of a peer, is more than the pods can tell.
    if (pod.wasScaledAway) job.resized = true;
    else if (!pod.hasEnded) this.#noteFall(pod, 'disruption');
    for (const ending of job.endings) {
      if (!ending.stored && ending.kind === 'failure' && ending.pod !== pod)
        this.#excuse(ending, 'ended in a round that was also disrupted');
    }
  }

  #excuse(ending: Ending, limit: Limit) {
    if (ending.excused) return;
    ending.excused = limit;
    const { job } = ending.pod;
    if (job.deleted || job.finishedAt !== undefined) return;
    this.timeline.count(`limit: ${limit}`);
    this.timeline.trace?.(
      'truth',
      `the ${ending.kind} of ${ending.pod.object.metadata.name} may go uncounted: ${limit}`,
    );
  }
}
