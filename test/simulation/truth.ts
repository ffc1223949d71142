// What really happened to each job, which the operator is judged by. An ending that the operator cannot be held to is
// excused here, by a named `Limit`. docs/guarantees.md explains each.
import type { JobObject, KubeObject, PodObject } from '../../machines/job/model/api.js';
import { readLedger } from '../../machines/job/model/read-ledger.js';
import {
  EMPTY_LEDGER,
  allRecords,
  isFinal,
  recordOf,
  totalRetries,
  type Ledger,
} from '../../machines/job/model/ledger.js';
import { LABELS, POD_ANNOTATIONS, TRACKING_FINALIZER } from '../../machines/job/model/names.js';
import { readStamp } from '../../machines/job/model/stamp.js';
import {
  JOB_KINDS,
  isTerminal,
  ownerOf,
  type ApiServer,
  type Change,
  type JobKind,
  type Kind,
} from '../kit/fake/api-server.js';
import { seemsLost } from './justified.js';
import { couplingOf, elasticPolicyOf, replicaSpecsOf } from './kinds.js';
import type { JobScript, Scenario } from './scenario.js';
import type { Timeline } from './timeline.js';

/** As the manual states it. */
const CLOCK_MARGIN_MS = 30_000;
const OTHER_CHILDREN = ['Service', 'PodGroup', 'HorizontalPodAutoscaler'] as const;

export type Limit =
  /** Never of a lead that had reached its terminal phase. */
  | 'ended and deleted unseen'
  | 'replaced while the watch lagged'
  | 'ended as its run was ended'
  | 'ended as it was scaled away'
  | 'ended in a round that was also disrupted'
  | 'lost unseen before it was on record'
  | 'rebooted unseen'
  | 'made by a create that landed late';

export interface Ending {
  pod: PodTruth;
  /** `failure` is retried with a new pod and `restart` in place. Each costs one retry, unless it follows another. */
  kind: 'success' | 'fatal' | 'failure' | 'restart';
  at: number;
  version: number;
  /** The version at which the pod's terminal phase showed. */
  finishedVersion?: number;
  /** Set if its kubelet starts the container again: how often the pod's has crashed, this time included. */
  crash: number | undefined;
  stored: boolean;
  /** Its episode has been judged. */
  judged?: boolean;
  /** It may be counted, once, or not at all. */
  excused?: Limit;
  /** A whole-job restart has come since, so a success no longer stands. */
  superseded?: boolean;
  /** It was not the program's, and a limit lets the operator take it for that. */
  blameless?: boolean;
}

export const isTrue = ({ status }: JobObject, type: string) =>
  status?.conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;

export const verdictOf = (job: JobObject) =>
  isTrue(job, 'Succeeded') ? 'Succeeded' : isTrue(job, 'Failed') ? 'Failed' : undefined;

const hasOutcomes = (ledger: Ledger) => allRecords(ledger).some(({ record }) => record.outcome);

export class PodTruth {
  readonly label: string;
  readonly index: number;
  readonly replica: string;
  readonly run: number;
  readonly attempt: number;
  readonly earlierRetries: number;
  /** It is made with our finalizer. */
  readonly tracked: boolean;
  gone = false;
  /** It was deleted before its terminal phase. */
  cutShort = false;
  /** The exits of its program after which its kubelet started it again. */
  crashes = 0;
  /** When it was first deleted, or ended by the cluster. */
  disturbedAt: number | undefined;
  /** The cluster ended it, or cut it off, before it had ended. */
  lost = false;
  /** By a limit, nothing shows that. */
  forgotten = false;
  /** The versions at which a reboot showed, which its kubelet then restarted it from. */
  readonly reboots: number[] = [];
  /** In its lifetime, a suspension was stored before it ended, its index was out of range, the job's size changed. */
  suspended = false;
  scaledAway = false;
  resized = false;
  /** Its program has exited with a code from 1 to 127. */
  exitedOfError = false;
  /** It had ended when a suspension was stored. */
  outlivedSuspension = false;
  /** Its create was overtaken by later writes. */
  late = false;
  nodeLost = false;
  /** Its node has been out of reach for long enough that Kubernetes has said so. */
  noticedAt: number | undefined;
  /** The ledger first said that the run had all its pods only after this one had gone, and another had its place. */
  neverOnRecord = false;
  /** It was made, late, for a replica that was done. */
  redundant = false;
  /** When its training container last began to run, and when it was first seen not to since. */
  trainedFrom: number | undefined;
  trainedUntil: number | undefined;
  /** It trains in step with this peer, which has been lost or has failed, and so it is about to fail. */
  lostPeer: PodTruth | undefined;
  /** It failed, or its container restarted, only because of that peer. */
  collateral: 'failure' | 'restart' | undefined;

  constructor(
    readonly job: JobTruth,
    public object: PodObject,
    readonly createdAt: number,
  ) {
    const { labels = {} } = object.metadata;
    const { run = 0, attempt, earlierRetries } = readStamp(object.metadata);
    this.label = labels[LABELS.type]!;
    this.index = Number(labels[LABELS.index]);
    this.replica = `${this.label}-${this.index}`;
    this.run = run;
    this.attempt = attempt;
    this.earlierRetries = earlierRetries;
    this.tracked = object.metadata.finalizers?.includes(TRACKING_FINALIZER) ?? false;
  }

  get hasEnded() {
    return this.job.endings.some(
      ({ pod, kind, crash, blameless }) =>
        pod === this && kind !== 'restart' && (!crash || kind === 'failure') && !blameless,
    );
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
  /** In a job that restarts whole, the runs that cannot go on, and why. */
  readonly fallenRuns = new Map<number, 'failure' | 'disruption'>();
  ledger = EMPTY_LEDGER;
  deleted = false;
  /** In this run. */
  resized = false;
  readonly resizedRuns = new Set<number>();
  /** The runs that were ended for a silence that had really lasted long enough. */
  readonly stalledRuns = new Set<number>();
  /** The UIDs of its children, other than pods, that a suspension or an edit has made unwanted. */
  readonly unwanted = new Set<string>();
  /** The version at which the operator last read its pods from the API server. */
  lastReadLive = 0;
  suspendAskedAt: number | undefined;
  /** While the verdict waits for the evaluator, a success stands even if workers are added. */
  sealedBy: string[] | undefined;
  /** Its creation, or its last resumption. */
  activeSince: number;
  /** When its verdict was sent, and when it was stored. */
  decidedAt: number | undefined;
  finishedAt: number | undefined;
  /** An older job of another kind with its name, which the operator knew of before this one was made. */
  behind: JobTruth | undefined;
  hadMetrics = false;

  constructor(
    readonly script: JobScript,
    public object: JobObject,
    now: number,
    private readonly server: ApiServer,
  ) {
    this.setbacksLeft = [...script.setbacks];
    this.activeSince = now;
  }

  get workers() {
    return replicaSpecsOf(this.script.kind, this.object).Worker!.replicas!;
  }

  /** It has the option `restart: job`. */
  get asksForRounds() {
    return this.script.options.restart === 'job';
  }

  get coupling() {
    const { kind, groups, elastic } = this.script;
    return couplingOf(kind, Object.keys(groups), elastic !== undefined);
  }

  get isCollective() {
    return this.coupling === 'collective' && !this.script.options.restart;
  }

  get restartsWhole() {
    return this.asksForRounds || (this.isCollective && this.replicas.length > 1);
  }

  /** An edit may leave a collective of one, or start one rank long after the others. */
  get isEverScaled() {
    return this.script.fewestWorkers < Infinity;
  }

  get replicas() {
    return Object.entries(replicaSpecsOf(this.script.kind, this.object)).flatMap(([type, spec]) =>
      Array.from({ length: spec!.replicas! }, (_, index) => `${type.toLowerCase()}-${index}`),
    );
  }

  /**
   * The replicas whose success is the job's: its chief, or all its masters. With neither, it is worker 0 of a TFJob that
   * does not ask for all, any one worker of an elastic job, and otherwise every worker.
   */
  get deciding() {
    const { replicas, script } = this;
    const heads = replicas.filter((replica) => /^(chief|master)/.test(replica));
    if (heads.length > 0) return heads;
    if (script.kind === 'TFJob' && !script.allWorkers) return ['worker-0'];
    const workers = replicas.filter((replica) => replica.startsWith('worker'));
    if (!script.elastic) return workers;
    return [workers.find((worker) => this.successesOf(worker).length > 0) ?? script.lead];
  }

  /** Its success alone, or with others', may be the job's. */
  mayDecide(replica: string) {
    const { kind, groups, allWorkers } = this.script;
    if (groups.Chief ?? groups.Master) return /^(chief|master)/.test(replica);
    return kind === 'TFJob' && !allWorkers ? replica === 'worker-0' : replica.startsWith('worker');
  }

  /** An elastic job goes on without a worker that is never restarted, while its minimum of replicas is left. */
  get toleratesFailedWorkers() {
    const { elastic, groups, ownRestartPolicy } = this.script;
    const { policy } = groups.Worker!;
    return (
      elastic !== undefined &&
      !this.asksForRounds &&
      (policy === 'Never' || (policy === 'OnFailure' && ownRestartPolicy))
    );
  }

  /** Whether it is a worker that the job may go on without, and has failed, or been taken for failed. */
  hasDroppedOut(replica: string) {
    if (!this.toleratesFailedWorkers || !replica.startsWith('worker')) return false;
    return this.endings.some(
      ({ pod, kind, blameless }) => pod.replica === replica && (kind === 'fatal' || (kind === 'failure' && blameless)),
    );
  }

  childrenOf(kind: Kind): (KubeObject & { spec?: object })[] {
    return [...this.server.stored[kind].values()].filter((child) => ownerOf(child) === this.object.metadata.uid);
  }

  successesOf(replica: string) {
    return this.endings.filter(
      ({ pod, kind, superseded }) => kind === 'success' && pod.replica === replica && !superseded,
    );
  }

  /** The most retries that the job may have on record. Each judgement is also held to a least. */
  get mostRetries() {
    const failures = this.endings.filter(({ kind }) => kind === 'failure' || kind === 'restart');
    return failures.length + (this.asksForRounds ? this.stalledRuns.size : 0);
  }
}

export class Truth {
  /** Both by UID. */
  readonly jobs = new Map<string | undefined, JobTruth>();
  readonly pods = new Map<string, PodTruth>();
  /** A plot that waits for a failure to be dealt with must not wait for one that has been excused. */
  onExcused = () => {};

  constructor(
    private readonly timeline: Timeline,
    private readonly server: ApiServer,
    private readonly scenario: Scenario,
  ) {
    for (const kind of JOB_KINDS) server.watch<JobObject>(kind, (change) => this.#jobChanged(kind, change));
    server.watch<PodObject>('Pod', (change) => this.#podChanged(change));
    for (const kind of OTHER_CHILDREN) {
      server.watch(kind, ({ type, object }) => type === 'ADDED' && this.#noteIfUnwanted(kind, object));
    }
  }

  /** Call this and the next five right before the pod's status says so. */
  noteEnding(pod: PodTruth, kind: Ending['kind'], { blameless = false, inPlace = false } = {}) {
    const { job } = pod;
    const crash = inPlace ? ++pod.crashes : blameless && kind === 'restart' ? pod.crashes || 1 : undefined;
    const version = this.server.version + 1;
    const ending: Ending = { pod, kind, crash, at: this.timeline.now, version, stored: false, blameless };
    job.endings.push(ending);
    if (pod.scaledAway) this.#excuse(ending, 'ended as it was scaled away');
    if (pod.late) this.#excuse(ending, 'made by a create that landed late');
    const breaksRun = job.asksForRounds ? kind === 'failure' : kind !== 'success' && !blameless && this.#hadBegun(pod);
    if (breaksRun) this.#noteFall(pod, 'failure');
    return ending;
  }

  /** Every rank has been training for so long that all clocks agree on it. */
  #hadBegun({ job, run }: PodTruth) {
    const since = this.timeline.now - 2 * this.scenario.nodeSkewMs - 2000;
    const trains = (replica: string) =>
      job.pods.some(
        (pod) =>
          pod.replica === replica && pod.run === run && !pod.lost && !pod.late && (pod.trainedFrom ?? Infinity) < since,
      );
    return job.replicas.every(trains) && job.pods.every((pod) => !pod.late);
  }

  noteFinish(pod: PodTruth) {
    const version = this.server.version + 1;
    for (const ending of pod.job.endings) if (ending.pod === pod) ending.finishedVersion ??= version;
  }

  noteCollateral(pod: PodTruth, kind: 'failure' | 'restart', inPlace: boolean) {
    const { lostPeer } = pod;
    pod.collateral = kind;
    pod.crashes += Number(inPlace);
    this.timeline.count('user: a replica dies of its peer');
    if (lostPeer?.nodeLost && !lostPeer.noticedAt)
      this.timeline.count('user: a replica dies before its peer is missed');
    if (lostPeer?.replica === pod.replica) this.timeline.count('user: a replacement cannot rejoin');
    if (lostPeer && !lostPeer.lost) this.timeline.count("user: a replica dies of its peer's failure");
  }

  /** The pod is deleted, or the cluster ends it. */
  noteDisturbance(pod: PodTruth) {
    pod.disturbedAt ??= this.timeline.now;
    // One whose container has started again by its own policy is lost as well as failed.
    const runsOn = pod.object.status?.containerStatuses?.[0]?.state?.running !== undefined;
    if (runsOn || (!pod.hasEnded && pod.collateral !== 'failure')) this.noteLoss(pod);
  }

  noteReboot(pod: PodTruth) {
    pod.reboots.push(this.server.version + 1);
    this.noteLoss(pod);
  }

  /** Its peers feel it at once, long before anything shows. */
  noteLoss(pod: PodTruth) {
    // One that was scaled away and back before the operator disowned it still stands for its replica.
    const isSurplus = pod.label === 'worker' && pod.index >= pod.job.workers;
    if (pod.lost || pod.disowned || pod.record.outcome || isSurplus) return;
    pod.lost = true;
    if (pod.trainedFrom === undefined) return;
    for (const peer of this.peersInStep(pod)) peer.lostPeer ??= pod;
    this.#noteFall(pod, 'disruption');
  }

  /** In synchronous training, those that cannot go on without this pod. */
  peersInStep(pod: PodTruth) {
    const { synchronous, fewestWorkers } = pod.job.script;
    const stays = ({ index, late, disowned }: PodTruth) => index < fewestWorkers && !late && !disowned;
    if (!synchronous || !stays(pod)) return [];
    return pod.job.pods.filter(
      (peer) => peer !== pod && stays(peer) && !peer.lost && peer.object.status?.phase === 'Running',
    );
  }

  /** An instance has listed these jobs' pods, and of the time before knows only what it saw up to `seenUpTo`. */
  noteGap(names: readonly string[], seenUpTo: number) {
    for (const job of this.jobs.values()) {
      if (!names.includes(job.script.name)) continue;
      const wasOnRecord = ({ record }: PodTruth) =>
        job.asksForRounds
          ? job.ledger.assembled !== undefined
          : job.ledger.assembled === job.replicas.length && !record.replacing;
      this.#forgetLosses(job, 'lost unseen before it was on record', (pod) => pod.neverOnRecord || !wasOnRecord(pod));
      this.noteJump(job, seenUpTo, { seesGone: false });
    }
  }

  /** An instance has read the job's pods as they are now. Only a watch would still tell it of those that have gone. */
  noteJump(job: JobTruth, seenUpTo: number, { seesGone }: { seesGone: boolean }) {
    for (const ending of job.endings) {
      const { pod, at, version, stored } = ending;
      // An exit and a deletion that are first seen together are told apart by two clocks, and so only by a margin.
      const tied = pod.tracked
        ? pod.cutShort
        : pod.disturbedAt !== undefined && pod.disturbedAt - at <= CLOCK_MARGIN_MS + this.scenario.nodeSkewMs + 1000;
      // Without its terminal phase, an exit may have been the kubelet's doing.
      const shownAt =
        (pod.gone || pod.tracked) && ending.kind !== 'restart' ? (ending.finishedVersion ?? Infinity) : version;
      if (stored || shownAt <= seenUpTo || ending.blameless) continue;
      if (pod.gone && !pod.tracked ? !seesGone : tied && ending.kind !== 'restart')
        this.#excuse(ending, 'ended and deleted unseen');
    }
    for (const pod of job.pods) {
      // A pod shows only the last end of each container.
      const laterEnds = [
        ...pod.reboots,
        ...job.endings.filter((each) => each.pod === pod).map(({ version }) => version),
      ];
      const onRecord = pod.record.freeRestarts?.length ?? 0;
      for (const [index, version] of pod.reboots.entries()) {
        const overwritten =
          pod.collateral || pod.disturbedAt !== undefined || laterEnds.some((later) => later > version);
        const blamed = job.endings.filter((each) => each.pod === pod && each.excused === 'rebooted unseen').length;
        if (index < onRecord + blamed || version <= seenUpTo || !overwritten || pod.disowned) continue;
        this.#excuse(this.noteEnding(pod, 'restart', { blameless: true }), 'rebooted unseen');
        this.#forgetLosses(job, 'rebooted unseen', (lost) => lost === pod, false);
      }
    }
  }

  noteLateCreate(pod: PodTruth) {
    pod.late = true;
    if (!pod.disowned) this.#forgetLosses(pod.job, 'made by a create that landed late', () => true);
  }

  /** Its creator had seen the pods up to `seenUpTo`. Two pods of one attempt count as one. */
  noteReplacement({ job, replica }: PodTruth, seenUpTo: number) {
    for (const ending of job.endings) {
      const unseen = !ending.stored && ending.version > seenUpTo;
      if (unseen && ending.pod.replica === replica) this.#excuse(ending, 'replaced while the watch lagged');
    }
  }

  /** Nothing shows that these pods were lost, so each is replaced alone, and a peer that fell with it is blamed. */
  #forgetLosses(job: JobTruth, limit: Limit, which: (lost: PodTruth) => boolean, onlyGone = true) {
    const forgotten = job.pods.filter((pod) => pod.lost && (pod.gone || !onlyGone) && !pod.disowned && which(pod));
    for (const lost of forgotten) {
      const { run } = lost;
      lost.forgotten = true;
      const wholeRun = job.fallenRuns.get(run) === 'disruption' && job.fallenRuns.delete(run);
      const peers = job.pods.filter((pod) => !pod.disowned && (wholeRun ? pod.run === run : pod.lostPeer === lost));
      if (peers.length > 0) this.timeline.count(`limit: ${limit}`);
      for (const peer of peers) {
        peer.lostPeer = undefined;
        if (peer.collateral) this.#blame(peer, limit);
      }
    }
  }

  #blame(pod: PodTruth, limit: Limit) {
    this.#excuse(this.noteEnding(pod, pod.collateral!, { blameless: true }), limit);
  }

  #noteFall({ job, run }: PodTruth, cause: 'failure' | 'disruption') {
    const isSure = job.asksForRounds || (job.restartsWhole && !job.isEverScaled);
    if (isSure && !job.fallenRuns.has(run)) job.fallenRuns.set(run, cause);
  }

  #noteIfUnwanted(kind: Kind, { metadata }: KubeObject) {
    const job = this.jobs.get(ownerOf({ metadata }));
    const index = Number(/-worker-(\d+)$/.exec(metadata.name)?.[1]);
    if (!job) return;
    const isSurplus = kind === 'HorizontalPodAutoscaler' ? !elasticPolicyOf(job.object)?.metrics : index >= job.workers;
    if (isSurplus || isTrue(job.object, 'Suspended')) job.unwanted.add(metadata.uid);
  }

  #jobAdded(kind: JobKind, object: JobObject) {
    const { uid, name, creationTimestamp } = object.metadata;
    const script = this.scenario.jobs.find((each) => each.kind === kind && each.name === name)!;
    const job = new JobTruth(script, object, this.timeline.now, this.server);
    job.behind = [...this.jobs.values()].find(
      ({ deleted, object: { metadata, status } }) =>
        !deleted && status && metadata.name === name && metadata.creationTimestamp! < creationTimestamp!,
    );
    this.jobs.set(uid, job);
  }

  #jobChanged(kind: JobKind, { type, object, before }: Change<JobObject>) {
    const { now } = this.timeline;
    if (!before) this.#jobAdded(kind, object);
    const job = this.jobs.get(object.metadata.uid)!;
    const { workers, script } = job;
    const waits = script.options['evaluator-wait-seconds'] !== undefined;
    if (waits && job.deciding.every((replica) => job.successesOf(replica).length > 0)) job.sealedBy ??= job.deciding;
    job.object = object;
    job.resized ||= job.workers !== workers;
    job.deleted = type === 'DELETED';
    job.hadMetrics ||= elasticPolicyOf(object)?.metrics !== undefined;
    if (object.spec!.runPolicy!.suspend) job.suspendAskedAt ??= now;
    if (job.workers !== workers) job.resizedRuns.add(job.ledger.run);
    for (const pod of job.pods) {
      if (pod.gone) continue;
      pod.resized ||= job.workers !== workers;
      pod.scaledAway ||= pod.label === 'worker' && pod.index >= job.workers;
    }
    for (const kind of OTHER_CHILDREN) {
      for (const child of this.server.stored[kind].values()) this.#noteIfUnwanted(kind, child);
    }
    for (const ending of job.endings) {
      const { pod, stored } = ending;
      if (!stored && pod.label === 'worker' && pod.index >= job.workers)
        this.#excuse(ending, 'ended as it was scaled away');
    }
    if (before && object.status !== before.status) this.#statusChanged(job, before);
  }

  #statusChanged(job: JobTruth, before: JobObject) {
    const { now } = this.timeline;
    const { object, ledger: earlier } = job;
    const ledger = (job.ledger = readLedger(object.status?.ledger ?? {}));
    const suspends = isTrue(object, 'Suspended') && !isTrue(before, 'Suspended');
    if (earlier.assembled === undefined && ledger.assembled !== undefined) {
      for (const [index, pod] of job.pods.entries())
        pod.neverOnRecord ||= pod.gone && job.pods.slice(index + 1).some(({ replica }) => replica === pod.replica);
    }
    const resumes = isTrue(before, 'Suspended') && !isTrue(object, 'Suspended');
    const startsOver =
      ledger.rounds > earlier.rounds ||
      (resumes && job.restartsWhole) ||
      (resumes && job.isCollective && job.isEverScaled && !hasOutcomes(ledger));
    if (startsOver) job.sealedBy = undefined;
    const newRun = ledger.run > earlier.run;
    const judged: Ending[] = [];
    for (const ending of job.endings) {
      const { pod, kind, crash } = ending;
      if (startsOver && kind === 'success') ending.superseded = true;
      if (ending.judged) continue;
      const { outcome, fall, restarts } = pod.record;
      const isTaken = crash ? (restarts?.training ?? 0) >= crash : kind !== 'success' && isFinal(fall);
      ending.stored ||= outcome !== undefined || (isTaken && !pod.disowned);
      if (!ending.stored) {
        // The operator reads the pods live and then stores the end of the run. It cannot do both at once.
        const mayBeUnseen =
          pod.gone || (suspends ? ending.at >= job.suspendAskedAt! : ending.version > job.lastReadLive);
        if (newRun && mayBeUnseen) this.#excuse(ending, 'ended as its run was ended');
      }
      ending.judged = !fall && (ending.stored || (kind !== 'success' && pod.disowned));
      if (ending.judged) judged.push(ending);
    }
    this.#checkJudgement(job, earlier, judged);
    if (newRun) job.resized = false;
    if (suspends) {
      for (const pod of job.pods) {
        if (pod.hasEnded) pod.outlivedSuspension = true;
        else pod.suspended ||= !pod.gone;
      }
    }
    if (verdictOf(object)) job.finishedAt ??= now;
  }

  /** Failures that are judged together cost what the first of them does, unless a loss is taken for their cause. */
  #checkJudgement(job: JobTruth, earlier: Ledger, judged: Ending[]) {
    const { ledger, script } = job;
    const charged = totalRetries(ledger) - totalRetries(earlier);
    const isWhole = ledger.rounds > earlier.rounds;
    const failures = judged.filter(({ kind }) => kind === 'failure' || kind === 'restart');
    const owed = failures.filter(({ excused }) => !excused);
    const sharesOf = (endings: Ending[]) =>
      failures.map(({ pod }) => endings.filter((each) => each.pod.replica === pod.replica).length);
    const isRound = isWhole || (script.elastic !== undefined && ledger.run > earlier.run);
    const firstOwes = isRound ? 1 : Math.max(1, Math.min(...sharesOf(owed)));
    const least = script.options.restart === 'replica' || owed.length === 0 ? owed.length : firstOwes;
    const fail = (what: string) =>
      this.timeline.fail('scripted retries', `${script.name} was charged ${charged} ${what}`);
    if (charged < 0 || (isWhole && charged > 1)) return fail('in one write');
    if (charged > 0 && new Set(failures.map(({ pod }) => pod.replica)).size > 1)
      this.timeline.count('user: two failures share an episode');
    if (charged >= least || verdictOf(job.object) || ledger.leadSucceededAt !== undefined) return;
    const hadLoss = ({ pod: failed }: Ending) => job.pods.some((pod) => pod.run === failed.run && seemsLost(pod));
    const wasResized = job.asksForRounds && (job.resized || owed.some(({ pod }) => pod.resized));
    if (script.options.restart === 'replica' || !(wasResized || owed.some(hadLoss)))
      return fail(`for ${owed.length} failures`);
    for (const ending of owed) this.#excuse(ending, 'ended in a round that was also disrupted');
  }

  #podChanged({ type, object, before }: Change<PodObject>) {
    const job = this.jobs.get(ownerOf(object));
    if (!job) return;
    if (type === 'ADDED') {
      const pod = new PodTruth(job, object, this.timeline.now);
      pod.scaledAway = pod.label === 'worker' && pod.index >= job.workers;
      pod.suspended = isTrue(job.object, 'Suspended');
      // The job was scaled while this create was on its way.
      const toldSize = object.metadata.annotations?.[POD_ANNOTATIONS.size];
      pod.resized = toldSize !== undefined && Number(toldSize) !== job.replicas.length;
      pod.redundant = pod.record.outcome !== undefined;
      // A pod that never hears of the lost replicas, which were scaled away and whose peers have gone, cannot miss them.
      const isOut = ({ gone, lost, scaledAway, label, index }: PodTruth) =>
        gone && (!lost || scaledAway || (label === 'worker' && index >= job.workers));
      const isAlone = job.pods.every((other) => other.run !== pod.run || isOut(other));
      if (isAlone && job.fallenRuns.get(pod.run) === 'disruption') job.fallenRuns.delete(pod.run);
      const earlier = job.pods.findLast(({ replica }) => replica === pod.replica);
      const missesOut = earlier?.lost && earlier.run === pod.run && earlier.trainedFrom !== undefined && !earlier.late;
      const mustRejoin = job.script.synchronous && !job.script.elastic && !job.isEverScaled && job.replicas.length > 1;
      if (missesOut && mustRejoin && !earlier.forgotten && !pod.disowned && this.timeline.random.chance(0.5))
        pod.lostPeer = earlier;
      job.pods.push(pod);
      this.pods.set(object.metadata.uid, pod);
    }
    const pod = this.pods.get(object.metadata.uid)!;
    const isTraining = type !== 'DELETED' && object.status?.containerStatuses?.[0]?.state?.running !== undefined;
    if (!isTraining) pod.trainedUntil ??= this.timeline.now;
    else if (pod.trainedUntil !== undefined) [pod.trainedFrom, pod.trainedUntil] = [this.timeline.now, undefined];
    pod.object = object;
    pod.gone = type === 'DELETED';
    pod.cutShort ||= object.metadata.deletionTimestamp !== undefined && !isTerminal(before ?? object);
    for (const ending of pod.gone ? job.endings : []) {
      const unfinished = ending.pod === pod && ending.kind !== 'restart' && ending.finishedVersion === undefined;
      if (unfinished && !ending.stored) this.#excuse(ending, 'ended and deleted unseen');
    }
    const marked = object.status?.conditions?.some(({ type }) => type === 'DisruptionTarget') ?? false;
    if (!object.metadata.deletionTimestamp && !marked) return;
    if (pod.disturbedAt === undefined && pod.scaledAway && !pod.disowned) job.resized = true;
    if (pod.disturbedAt === undefined) this.noteDisturbance(pod);
  }

  #excuse(ending: Ending, limit: Limit) {
    if (ending.excused) return;
    ending.excused = limit;
    this.onExcused();
    const { job } = ending.pod;
    if (job.deleted || job.finishedAt !== undefined) return;
    this.timeline.count(`limit: ${limit}`);
    this.timeline.trace?.(
      'truth',
      `the ${ending.kind} of ${ending.pod.object.metadata.name} may go uncounted: ${limit}`,
    );
  }
}
