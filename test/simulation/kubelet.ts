// The scheduler and the nodes. Pods end as their job's script says, and as real ones do when they are interrupted.
import type { Condition, ContainerState, ContainerStatus, PodObject } from '../../machines/tfjob/api.js';
import { formatTime } from '../../machines/tfjob/time.js';
import { GRACE_SECONDS, isTerminal, type ApiServer, type Change } from './api-server.js';
import type { Disruption } from './scenario.js';
import { EPOCH, type Timeline } from './timeline.js';
import type { Ending, JobTruth, PodTruth, Truth } from './truth.js';

const RUNNING: ContainerState = { running: {} };
const trainingOf = ({ status }: PodObject) => status?.containerStatuses?.[0];
const isTraining = (pod: PodTruth) =>
  !pod.gone && !pod.nodeLost && pod.disturbedAt === undefined && trainingOf(pod.object)?.state === RUNNING;

export class Kubelet {
  /** Pods whose time is up, and whose scripted ending waits for the rest of the plot. */
  readonly #waiting = new Set<PodTruth>();

  constructor(
    private readonly timeline: Timeline,
    private readonly server: ApiServer,
    private readonly truth: Truth,
  ) {
    server.watch<PodObject>('Pod', (change) => this.#podChanged(change));
  }

  disrupt(pod: PodTruth, how: Disruption) {
    const { timeline, server } = this;
    const { name } = pod.object.metadata;
    // A second mark keeps the time of the first, which a kubelet may have stamped after the kill.
    const markedAt = () =>
      pod.object.status?.conditions?.[0]?.lastTransitionTime ??
      formatTime(EPOCH + timeline.now + (how === 'evict' ? 1000 : 0));
    const mark = (reason: string): Condition[] => [
      { type: 'DisruptionTarget', status: 'True', reason, lastTransitionTime: markedAt() },
    ];
    const evict = (reason: string) => {
      if (pod.gone) return;
      this.#report(pod, { conditions: mark(reason) });
      server.delete('Pod', name);
    };
    if (how === 'deletePod') server.delete('Pod', name);
    else if (how === 'drain') evict('EvictionByEvictionAPI');
    else if (!isTraining(pod)) return;
    else if (how === 'evict')
      this.#kill(pod, { phase: 'Failed', reason: 'Evicted', conditions: mark('TerminationByKubelet') });
    else {
      pod.nodeLost = true;
      timeline.after(timeline.random.spread(100, 5000), () => evict('DeletionByTaintManager'));
      // With the option, the node stays in the cluster for ever, so only the operator can free the name.
      // It will not do so for a later job of the same name, which does not own the pod.
      const { options, actions } = pod.job.script;
      const helped =
        options['force-delete-after-seconds'] !== undefined && actions.every(({ type }) => type !== 'recreate');
      timeline.after(timeline.random.between(6000, 20_000), () => {
        if (pod.gone || helped) return;
        this.#report(pod, { phase: 'Failed', conditions: mark('DeletionByPodGC') });
        server.delete('Pod', name);
      });
    }
    timeline.count(`user: ${how}`);
  }

  #podChanged({ type, object, before }: Change<PodObject>) {
    const { timeline } = this;
    const { random } = timeline;
    const pod = this.truth.pods.get(object.metadata.uid);
    if (!pod) return;
    if (type === 'ADDED') timeline.after(random.spread(5, 1500), () => this.#start(pod));
    else if (object.metadata.deletionGracePeriodSeconds && !before?.metadata.deletionTimestamp && !pod.nodeLost) {
      timeline.after(random.spread(10, GRACE_SECONDS * 1000), () => {
        if (pod.gone) return;
        this.#kill(pod, {});
        timeline.after(random.spread(1, 500), () => pod.gone || this.server.delete('Pod', object.metadata.name));
      });
    }
    for (const other of this.#waiting) {
      if (isTraining(other) && !this.#nextMove(other)) continue;
      this.#waiting.delete(other);
      if (isTraining(other)) this.#train(other);
    }
  }

  #start(pod: PodTruth) {
    const { plot, culprit } = pod.job.script;
    if (pod.gone || pod.disturbedAt !== undefined || (plot === 'startDeadline' && pod.replica === culprit)) return;
    const { spec } = pod.object;
    const containerStatuses = spec!.containers!.map(({ name }) => ({ name: name!, restartCount: 0, state: RUNNING }));
    this.server.update('Pod', {
      ...pod.object,
      spec: { ...spec, nodeName: 'node' },
      status: { phase: 'Running', containerStatuses },
    });
    this.#train(pod);
  }

  #train(pod: PodTruth) {
    this.timeline.after(this.timeline.random.spread(50, 6000), () => {
      if (!isTraining(pod)) return;
      const move = this.#nextMove(pod);
      if (move) this.#end(pod, move);
      else this.#waiting.add(pod);
    });
  }

  /** Undefined while the pod is to run on. `collateral` is a failure that the job must not be charged for. */
  #nextMove(pod: PodTruth): Ending['kind'] | 'collateral' | undefined {
    const { job, replica } = pod;
    const { plot, lead, culprit, workersFinish, evaluatorFinishes } = job.script;
    const setback = pod.object.spec!.restartPolicy === 'Never' ? 'failure' : 'restart';
    if (pod.disowned || pod.record.outcome) return undefined;
    if (job.fallenRuns.has(pod.run)) return pod.index === 0 ? 'collateral' : undefined;
    if (job.finishedAt !== undefined) return undefined;
    if (job.setbacksLeft.includes(replica)) return setback;
    if (replica === culprit && plot === 'backoff') return setback;
    if (replica === culprit && (plot === 'failure' || plot === 'race'))
      return setbacksAreOver(job) ? 'fatal' : undefined;
    if (replica === lead)
      return (plot === 'success' || plot === 'race') && setbacksAreOver(job) ? 'success' : undefined;
    if (pod.label === 'evaluator') return evaluatorFinishes && job.successesOf(lead).length > 0 ? 'success' : undefined;
    return pod.label === 'worker' && workersFinish ? 'success' : undefined;
  }

  #end(pod: PodTruth, move: Ending['kind'] | 'collateral') {
    const { timeline, server } = this;
    const { script, setbacksLeft } = pod.job;
    const [training, ...sidecars] = pod.object.status!.containerStatuses!;
    const restartCount = training!.restartCount! + Number(move === 'restart');
    const custom = script.options['retry-exit-codes'] !== undefined;
    const codes = move === 'success' ? [0] : (move === 'fatal') === custom ? [128, 137, 143] : [1, 70, 75];
    const ended = this.#terminated(timeline.random.pick(codes));
    if (move === 'collateral') pod.collateral = true;
    else {
      if (setbacksLeft.includes(pod.replica)) setbacksLeft.splice(setbacksLeft.indexOf(pod.replica), 1);
      this.truth.noteEnding(pod, move, restartCount);
    }
    if (move === 'restart') {
      this.#report(pod, { containerStatuses: [{ ...training!, restartCount, lastState: ended }, ...sidecars] });
      // A real kubelet backs off too. Without an end to it, a job that no operator stops would never let time pass.
      if (restartCount < 6) this.#train(pod);
      return;
    }
    const phase = sidecars.length > 0 ? 'Running' : move === 'success' ? 'Succeeded' : 'Failed';
    this.#report(pod, { phase, containerStatuses: [{ ...training!, state: ended }, ...sidecars] });
    if (!script.swept) return;
    timeline.after(timeline.random.spread(1, 3000), () => pod.gone || server.delete('Pod', pod.object.metadata.name));
  }

  /** A program that handles SIGTERM exits with 0, which must not pass for success. */
  #kill(pod: PodTruth, status: PodObject['status']) {
    if (isTerminal(pod.object)) return;
    const stop = (container: ContainerStatus) =>
      container.state === RUNNING
        ? { ...container, state: this.#terminated(this.timeline.random.pick([0, 143])) }
        : container;
    const containerStatuses = pod.object.status!.containerStatuses!.map(stop);
    const phase = containerStatuses.every(({ state }) => state?.terminated?.exitCode === 0) ? 'Succeeded' : 'Failed';
    this.#report(pod, { phase, containerStatuses, ...status });
  }

  #terminated(exitCode: number): ContainerState {
    return { terminated: { exitCode, finishedAt: this.timeline.timestamp } };
  }

  #report({ object }: PodTruth, status: PodObject['status']) {
    this.server.update('Pod', { ...object, status: { ...object.status, ...status } });
  }
}

/** The ending that decides a job waits for this, which gives the job one right retry count. */
function setbacksAreOver({ setbacksLeft, endings, pods }: JobTruth) {
  const wasReplaced = (pod: PodTruth) => pods.findLast(({ replica }) => replica === pod.replica) !== pod;
  return setbacksLeft.length === 0 && endings.every(({ kind, pod }) => kind !== 'failure' || wasReplaced(pod));
}
