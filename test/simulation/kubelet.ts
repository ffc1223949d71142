// The scheduler and the nodes. Pods end as their job's script says, and as recorded ones did when they were interrupted.
// Each pod has a node of its own, with a clock of its own.
import * as steps from '../kit/pod-steps.js';
import type { PodObject } from '../../machines/job/model/api.js';
import { JOB_KINDS, isTerminal, type ApiServer, type Change } from '../kit/fake/api-server.js';
import { GRACE_SECONDS } from './control-plane.js';
import { checkStuckPod } from './explained.js';
import { mayBeForceDeleted } from './justified.js';
import { MANUALS } from './kinds.js';
import { FATAL_CODE, type Disruption, type Scenario } from './scenario.js';
import { EPOCH, type Timeline } from './timeline.js';
import type { Ending, JobTruth, PodTruth, Truth } from './truth.js';

/** Long enough for a look at its Events, on any of the clocks. */
const SLOW_MOUNT_MS = 240_000;
const TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 1\nValueError: corrupt record\n';

const RESET = 'Traceback (most recent call last):\n  File "train.py", line 2\nRuntimeError: Connection reset by peer\n';
/** Kubernetes' defaults: between a kubelet's renewals, from the last of them to the notice, and from that to the eviction. */
const RENEW_MS = 10_000;
const NOTICE_MS = 50_000;
const EVICT_MS = 300_000;
/** From the notice, for a job that need not wait for a person. */
const RECOVERY_MS = 90_000;

const trainingOf = ({ status }: PodObject) => status?.containerStatuses?.[0];
const isTraining = (pod: PodTruth) =>
  !pod.gone &&
  !pod.nodeLost &&
  !pod.hasEnded &&
  pod.collateral !== 'failure' &&
  pod.disturbedAt === undefined &&
  trainingOf(pod.object)?.state?.running !== undefined;
const restartsInPlace = ({ object: { spec } }: PodTruth) =>
  (spec!.containers![0]!.restartPolicy ?? spec!.restartPolicy) !== 'Never';
const setbackOf = (pod: PodTruth) => (restartsInPlace(pod) && !pod.job.asksForRounds ? 'restart' : 'failure');

export class Kubelet {
  /** Pods whose time is up, and whose scripted ending waits for the rest of the plot. */
  readonly #waiting = new Set<PodTruth>();
  readonly #skews = new Map<PodTruth, number>();
  /** When each node's kubelet began to renew its Lease, and when it last did, if it has stopped. */
  readonly #renewals = new Map<string, { since: number; until?: number }>();
  /** Pods whose kubelet has yet to report their terminal phase, and how it will. */
  readonly #finishing = new Map<PodTruth, steps.Step>();

  constructor(
    private readonly timeline: Timeline,
    private readonly server: ApiServer,
    private readonly truth: Truth,
    private readonly scenario: Scenario,
  ) {
    server.watch<PodObject>('Pod', (change) => this.#podChanged(change));
    for (const kind of JOB_KINDS) server.watch(kind, () => this.#wakeWaiting());
    truth.onExcused = () => this.#wakeWaiting();
  }

  disrupt(pod: PodTruth, how: Disruption) {
    const isNew = !pod.object.spec!.nodeName && pod.disturbedAt === undefined;
    if (how === 'deletePod') this.server.delete('Pod', pod.object.metadata.name);
    else if (how === 'drain') this.#evictByApi(pod, 'EvictionByEvictionAPI');
    else if (how === 'refuse') {
      if (!isNew) return;
      this.truth.noteDisturbance(pod);
      this.#report(pod, this.timeline.random.pick([steps.refuse(), steps.failByKueue()]));
    } else if (!isTraining(pod)) return;
    else if (how === 'evict') this.#evict(pod);
    else if (how === 'reboot') this.#reboot(pod);
    else this.#loseNode(pod);
    this.timeline.count(`user: ${how}`);
  }

  clockOf(pod: PodTruth, now = this.timeline.now) {
    return EPOCH + now + (this.#skews.get(pod) ?? 0);
  }

  leaseOf(node: string) {
    const pod = this.truth.pods.get(node.replace('node-', ''))!;
    return { spec: { renewTime: new Date(this.clockOf(pod, this.#lastRenewalOf(pod))).toISOString() } };
  }

  #lastRenewalOf(pod: PodTruth) {
    const { since, until = this.timeline.now } = this.#renewals.get(pod.object.spec!.nodeName!)!;
    return until - ((until - since) % RENEW_MS);
  }

  #evictByApi(pod: PodTruth, reason: string) {
    if (pod.gone) return;
    this.#mark(pod, steps.mark(reason));
    this.server.delete('Pod', pod.object.metadata.name);
  }

  #evict(pod: PodTruth) {
    const { random } = this.timeline;
    const evict = steps.evict(random.pick(['memory', 'shutdown', 'criticalPod']));
    this.truth.noteDisturbance(pod);
    if (!random.chance(0.6)) return this.#report(pod, steps.together(steps.loseContainers(), evict));
    this.#report(pod, steps.stop(random.pick([0, 143])));
    this.#finishSoon(pod, evict);
    // Its peers may die of it before the kubelet has said why it stopped.
    for (const peer of pod.job.pods) if (peer.lostPeer === pod) this.#train(peer, 100);
  }

  #reboot(pod: PodTruth) {
    const { timeline, truth } = this;
    const { random } = timeline;
    const downMs = random.between(25_000, 100_000);
    this.#killNode(pod);
    // The kubelet renews its Lease before it has looked at its pods.
    timeline.after(downMs, () => this.#renewals.set(pod.object.spec!.nodeName!, { since: timeline.now }));
    timeline.after(downMs + random.spread(100, 5000), () => {
      pod.nodeLost = false;
      if (pod.object.spec!.activeDeadlineSeconds) this.#stop(pod);
      if (pod.gone) return;
      if (pod.object.metadata.deletionTimestamp || !restartsInPlace(pod)) truth.noteDisturbance(pod);
      else truth.noteReboot(pod);
      this.#report(pod, steps.reboot());
      if (pod.object.metadata.deletionTimestamp) return this.#terminate(pod);
      if (!restartsInPlace(pod)) return this.#finishSoon(pod, steps.finish());
      timeline.after(random.spread(10, 1000), () => {
        if (pod.gone || pod.disturbedAt !== undefined) return;
        this.#report(pod, steps.restart());
        this.#train(pod);
      });
    });
  }

  #loseNode(pod: PodTruth) {
    const { timeline, server } = this;
    const silentAfterMs = this.#killNode(pod);
    timeline.after(silentAfterMs + RECOVERY_MS, () => this.#checkRecovered(pod));
    timeline.after(silentAfterMs + EVICT_MS, () => this.#evictByApi(pod, 'DeletionByTaintManager'));
    // With the option, the node stays in the cluster for ever, so only the operator can free the name.
    // It will not do so for a later job of the same name, which does not own the pod.
    const { options, actions, givesWay } = pod.job.script;
    const helped =
      options['force-delete-after-seconds'] !== undefined &&
      !givesWay &&
      actions.every(({ type }) => type !== 'recreate');
    // Somebody removes the node, before or after the eviction.
    timeline.after(
      silentAfterMs + timeline.random.spread(20_000, this.scenario.realLeases ? 100_000 : 3_000_000),
      () => {
        if (pod.gone || helped) return;
        this.#mark(pod, steps.collect());
        server.delete('Pod', pod.object.metadata.name);
      },
    );
  }

  /** Returns how long it is until Kubernetes notices. */
  #killNode(pod: PodTruth) {
    const { timeline } = this;
    this.#renewals.get(pod.object.spec!.nodeName!)!.until = timeline.now;
    const noticedAfterMs = this.#lastRenewalOf(pod) + NOTICE_MS + timeline.random.between(0, 5000) - timeline.now;
    pod.nodeLost = true;
    this.truth.noteLoss(pod);
    this.#wakeWaiting();
    timeline.after(noticedAfterMs, () => {
      if (pod.gone || !pod.nodeLost) return;
      pod.noticedAt = timeline.now;
      this.#mark(pod, steps.fallSilent());
    });
    return noticedAfterMs;
  }

  /** Either the job should have stopped the peers that cannot go on, or it has, and should have freed the name. */
  #checkRecovered(pod: PodTruth) {
    const { job } = pod;
    const isDone = pod.gone || !pod.noticedAt || job.deleted || job.finishedAt !== undefined || job.isEverScaled;
    if (isDone || job.ledger.leadSucceededAt !== undefined) return;
    const blocks = (peer: PodTruth) => peer.run === pod.run && isTraining(peer) && peer.trainedFrom! < pod.noticedAt!;
    const longOver = job.pods.every(
      (other) => other.run > pod.run || other.nodeLost || (other.disturbedAt ?? 0) < pod.noticedAt! + RECOVERY_MS / 2,
    );
    if (
      (job.restartsWhole && !pod.disowned && job.pods.some(blocks)) ||
      (longOver && mayBeForceDeleted(pod) && pod.disturbedAt! < pod.noticedAt! + RECOVERY_MS / 2)
    )
      this.timeline.fail('no hang on a dead node', `${pod.object.metadata.name} still holds its job up`);
  }

  #podChanged({ type, object, before }: Change<PodObject>) {
    const { timeline } = this;
    const { random } = timeline;
    const pod = this.truth.pods.get(object.metadata.uid);
    if (!pod) return;
    if (type === 'ADDED') timeline.after(random.spread(5, 1500), () => this.#start(pod));
    else if (object.metadata.deletionGracePeriodSeconds && !before?.metadata.deletionTimestamp && !pod.nodeLost) {
      this.#terminate(pod);
    }
    if (object.spec!.activeDeadlineSeconds && !before?.spec!.activeDeadlineSeconds) this.#stop(pod);
    this.#wakeWaiting();
  }

  #stop(pod: PodTruth) {
    this.timeline.after(this.timeline.random.spread(100, 15_000), () => {
      if (pod.gone || isTerminal(pod.object)) return;
      if (pod.nodeLost) return;
      pod.disturbedAt ??= this.timeline.now;
      this.#report(pod, steps.together(steps.stop(143), steps.evict('deadline')));
    });
  }

  #wakeWaiting() {
    for (const other of this.#waiting) {
      if (isTraining(other) && !this.#nextMove(other)) continue;
      this.#waiting.delete(other);
      if (isTraining(other)) this.#train(other);
    }
  }

  /** A program that handles SIGTERM exits with 0, which must not pass for success. */
  #terminate(pod: PodTruth) {
    const { timeline, server } = this;
    const { random } = timeline;
    timeline.after(random.spread(10, GRACE_SECONDS * 1000), () => {
      if (pod.gone) return;
      const last = this.#finishing.get(pod) ?? steps.finish();
      if (!isTerminal(pod.object)) this.#finish(pod, steps.together(steps.stop(random.pick([0, 143])), last));
      timeline.after(random.spread(1, 500), () => pod.gone || server.delete('Pod', pod.object.metadata.name));
    });
  }

  #start(pod: PodTruth) {
    const { plot, culprit } = pod.job.script;
    if (pod.gone || pod.disturbedAt !== undefined || (plot === 'startDeadline' && pod.replica === culprit)) return;
    const { nodeSkewMs } = this.scenario;
    this.#renewals.set(`node-${pod.object.metadata.uid}`, {
      since: this.timeline.now - this.timeline.random.between(0, RENEW_MS),
    });
    this.#skews.set(pod, this.timeline.random.between(-nodeSkewMs, nodeSkewMs));
    if (nodeSkewMs > 0) this.timeline.count('fault: skewed node clock');
    const bound = { ...pod.object, spec: { ...pod.object.spec, nodeName: `node-${pod.object.metadata.uid}` } };
    if (pod.job.script.slowMount && pod.job.pods.every(({ object }) => !object.spec!.nodeName)) {
      this.#report(pod, steps.wait('ContainerCreating'), bound);
      this.timeline.after(SLOW_MOUNT_MS, () => {
        checkStuckPod(this.timeline, pod);
        this.#start(pod);
      });
      return;
    }
    this.#report(pod, steps.start(), bound);
    this.#train(pod);
  }

  #train(pod: PodTruth, atMostMs = 6000) {
    this.timeline.after(this.timeline.random.spread(50, atMostMs), () => {
      if (!isTraining(pod)) return;
      const move = this.#nextMove(pod);
      if (move) this.#end(pod, move);
      else this.#waiting.add(pod);
    });
  }

  /** Undefined while the pod is to run on. `collateral` is a failure that the job must not be charged for. */
  #nextMove(pod: PodTruth): Ending['kind'] | 'collateral' | undefined {
    const { job, replica } = pod;
    const { plot, lead, culprit, workersFinish, evaluatorFinishes, elastic } = job.script;
    const setback = setbackOf(pod);
    if (pod.disowned || pod.record.outcome) return undefined;
    if (pod.lostPeer && !pod.collateral) return 'collateral';
    // It trains in step with that peer, so it gets no further while the peer is still being stopped.
    if (pod.lostPeer && this.#isFinishing(pod.lostPeer)) return undefined;
    if (job.fallenRuns.has(pod.run)) return pod.index === 0 ? 'collateral' : undefined;
    if (job.finishedAt !== undefined) return undefined;
    if (job.setbacksLeft.includes(replica)) return setback;
    if (replica === culprit && plot === 'backoff') return setback;
    const isDoomed = plot === 'failure' || plot === 'race';
    if ((replica === culprit && isDoomed) || elastic?.dropouts.includes(replica))
      return !isDoomed || setbacksAreOver(job) ? 'fatal' : undefined;
    // With no master, whichever worker of an elastic job succeeds ends it.
    const anyDecides = elastic !== undefined && lead.startsWith('worker');
    if (replica === lead || (anyDecides && (workersFinish || job.hasDroppedOut(lead))))
      return (plot === 'success' || plot === 'race') && setbacksAreOver(job) ? 'success' : undefined;
    if (pod.label === 'evaluator') return evaluatorFinishes && job.successesOf(lead).length > 0 ? 'success' : undefined;
    return pod.label === 'master' || (pod.label === 'worker' && workersFinish) ? 'success' : undefined;
  }

  #end(pod: PodTruth, move: Ending['kind'] | 'collateral') {
    const { timeline } = this;
    const { random } = timeline;
    const { script } = pod.job;
    const custom = script.options['retry-exit-codes'] !== undefined;
    const isByCode =
      move === 'fatal' &&
      pod.replica === script.culprit &&
      !script.elastic?.dropouts.includes(pod.replica) &&
      script.options['fatal-exit-codes'] !== undefined;
    const isLow = (move === 'fatal') !== custom;
    const codes = move === 'success' ? [0] : isByCode ? [FATAL_CODE] : isLow ? [1, 70, 75] : [128, 137, 143];
    const { container } = MANUALS[script.kind];
    const code = move === 'collateral' ? 1 : random.pick(codes);
    const exit = steps.exit(code, { container, log: move === 'collateral' ? RESET : TRACEBACK });
    pod.exitedOfError ||= code > 0 && code < 128;
    const inPlace = move !== 'success' && restartsInPlace(pod);
    // Under `restart: replica` it is the restart that costs a retry, so a crash that none follows is no ending.
    const countsAtRestart = inPlace && move === 'restart' && script.options.restart === 'replica' && pod.crashes > 0;
    if (move === 'collateral') this.truth.noteCollateral(pod, setbackOf(pod), inPlace);
    else {
      if (!countsAtRestart) this.#noteEnding(pod, move, inPlace);
      if (move !== 'success') this.#dragDown(pod);
    }
    // A race is closest when the culprit fails between the lead's exit and its terminal phase.
    if (script.plot === 'race' && move === 'success' && pod.replica === script.lead) {
      const rival = pod.job.pods.findLast(({ replica }) => replica === script.culprit);
      if (rival) this.#train(rival, 100);
    }
    if (inPlace) return this.#restartInPlace(pod, exit, isByCode, countsAtRestart);
    if ((move === 'fatal' || move === 'failure') && !isByCode && random.chance(0.15)) {
      timeline.count('user: a pod outgrows its storage limit');
      // Training then has no code of its own, which `ExitCode` retries, or exits with 0, which it does not.
      const stopped = move === 'fatal' ? steps.stop(0) : steps.loseContainers();
      this.#finish(pod, steps.together(stopped, steps.evict('storageLimit')));
    } else {
      if (script.options.completion) this.#finish(pod, exit);
      else if (random.chance(0.3)) this.#finish(pod, steps.together(exit, steps.finish()));
      else {
        this.#report(pod, exit);
        this.#finishSoon(pod, steps.finish());
      }
    }
  }

  #noteEnding(pod: PodTruth, kind: Ending['kind'], inPlace: boolean) {
    const { setbacksLeft } = pod.job;
    if (setbacksLeft.includes(pod.replica)) setbacksLeft.splice(setbacksLeft.indexOf(pod.replica), 1);
    this.truth.noteEnding(pod, kind, { inPlace });
  }

  /** Its peers see its connections close, and their ends may show before its own does. */
  #dragDown(failed: PodTruth) {
    const { timeline } = this;
    const { elastic, options } = failed.job.script;
    // An elastic job goes on without a worker, and so each such failure is its own. A fatal code is never a peer's doing.
    if (elastic || failed.job.isEverScaled || options['evaluator-wait-seconds'] !== undefined) return;
    for (const peer of this.truth.peersInStep(failed)) {
      if (!timeline.random.chance(0.5)) continue;
      timeline.after(timeline.random.spread(1, 1500), () => {
        if (!isTraining(peer) || peer.collateral || peer.lostPeer || peer.disowned || peer.record.outcome) return;
        peer.lostPeer = failed;
        this.#end(peer, 'collateral');
      });
    }
  }

  #restartInPlace(pod: PodTruth, exit: steps.Step, hasFatalCode: boolean, countsAtRestart: boolean) {
    const { timeline } = this;
    const crashes = pod.crashes + Number(countsAtRestart);
    if (pod.object.spec!.restartPolicy === 'Never') timeline.count('option: a container has its own restart policy');
    if (hasFatalCode) timeline.count('option: a fatal code is restarted in place');
    // Without an end to it, a job that no operator stops would never let time pass.
    const runAgain = () => trainingOf(pod.object)!.restartCount! < 40 && this.#train(pod);
    if (crashes === 1 && !hasFatalCode) {
      this.#report(pod, steps.together(exit, steps.restart()));
      return void runAgain();
    }
    this.#report(pod, steps.together(exit, steps.backOff()));
    timeline.after(Math.min(10_000 * 2 ** Math.max(0, crashes - 2), 300_000), () => {
      if (pod.gone || pod.disturbedAt !== undefined || pod.job.finishedAt !== undefined) return;
      // As in `#nextMove`, a pod has no endings once the job has disowned it.
      if (countsAtRestart && !pod.disowned) this.#noteEnding(pod, 'restart', true);
      this.#report(pod, steps.restart());
      runAgain();
    });
  }

  /** The containers' ends have shown, and the terminal phase follows. */
  #finishSoon(pod: PodTruth, last: steps.Step) {
    this.#finishing.set(pod, last);
    this.timeline.after(this.timeline.random.spread(1, 2000), () => {
      if (!pod.gone && !isTerminal(pod.object)) this.#finish(pod, last);
    });
  }

  #isFinishing(pod: PodTruth) {
    return this.#finishing.has(pod) && !pod.gone && !isTerminal(pod.object);
  }

  #finish(pod: PodTruth, last: steps.Step) {
    const { timeline, server } = this;
    this.truth.noteFinish(pod);
    this.#report(pod, last);
    if (!pod.job.script.swept || !(pod.hasEnded || pod.collateral)) return;
    timeline.after(timeline.random.spread(1, 3000), () => pod.gone || server.delete('Pod', pod.object.metadata.name));
  }

  #report(pod: PodTruth, step: steps.Step, object = pod.object) {
    this.server.update('Pod', steps.applyStep(object, step, this.clockOf(pod)));
  }

  /** The control plane's steps go by the API server's clock. */
  #mark(pod: PodTruth, step: steps.Step) {
    this.server.update('Pod', steps.applyStep(pod.object, step, EPOCH + this.timeline.now));
  }
}

/** The ending that decides a job waits for this, which gives the job one right retry count. */
function setbacksAreOver(job: JobTruth) {
  const { setbacksLeft, endings, pods } = job;
  // A create that lands late may fill the name before the operator has dealt with the failure. Its numbers tell.
  const wasReplaced = ({ pod, excused }: Ending) =>
    pods
      .slice(pods.indexOf(pod) + 1)
      .some(
        (next) =>
          next.replica === pod.replica && (!next.late || excused || next.run + next.attempt > pod.run + pod.attempt),
      );
  return (
    setbacksLeft.length === 0 &&
    endings.every((ending) => ending.kind !== 'failure' || wasReplaced(ending) || job.hasDroppedOut(ending.pod.replica))
  );
}
