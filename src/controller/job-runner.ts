// Runs the passes of one job, which is one UID: observe, let the chart decide, carry out its intents, set the timer.
import { JobActor, type Decision } from '../../machines/tfjob/actor.js';
import { isFinished } from '../../machines/tfjob/conditions.js';
import { MAX_WRITES_PER_PASS, type Plan } from '../../machines/tfjob/intents.js';
import type { Job } from '../../machines/tfjob/job.js';
import { jobKey } from '../../machines/tfjob/names.js';
import type { Observation, RefusedChange, WakeCause } from '../../machines/tfjob/observation.js';
import { planFinished } from '../../machines/tfjob/plan.js';
import type { Pod } from '../../machines/tfjob/pod.js';
import { ApiError } from '../kube/errors.js';
import { ChildWrites } from './child-writes.js';
import type { JobEntry } from './job-cache.js';
import { confirmJob, deleteJob, writeStatus } from './job-writes.js';
import { Refusals } from './refusals.js';
import type { ShardContext } from './shard-context.js';
import type { Stray } from './takeover.js';

const FIRST_RETRY_MS = 100;
/** Short for an API server that is down or overloaded, since jobs should go on soon after it is back. */
const LONGEST_OUTAGE_RETRY_MS = 3000;
const LONGEST_RETRY_MS = 30_000;
/** `setTimeout` fires at once above 24.8 days, and a TTL of 30 days is ordinary. An early pass just sets it again. */
const LONGEST_TIMER_MS = 24 * 3600_000;

export class JobRunner {
  readonly uid: string;
  /** Children that another operator made, which no watch of ours sees until they are labelled. */
  strays: readonly Stray[] = [];
  readonly #context: ShardContext;
  readonly #key: string;
  readonly #wake: (cause: WakeCause) => void;
  readonly #refusals = new Refusals();
  #actor: JobActor | undefined;
  /** Kept until a pass has stored what became of them. */
  #gonePods: readonly Pod[] = [];
  #timer: { readonly at: number; readonly cancel: () => void } | undefined;
  #refusedChange: RefusedChange | undefined;
  #setbacks = 0;
  #position: string | undefined;
  #passing = false;
  #stopped = false;

  constructor(context: ShardContext, job: Job, wake: (cause: WakeCause) => void) {
    this.uid = job.uid;
    this.#context = context;
    this.#key = jobKey(job);
    this.#wake = wake;
  }

  /** It holds nothing that a finished job could not do without. */
  get idle(): boolean {
    return !this.#passing && !this.#actor && !this.#timer && this.strays.length === 0;
  }

  notePodGone(pod: Pod): void {
    this.#gonePods = [...this.#gonePods.filter(({ uid }) => uid !== pod.uid), { ...pod, gone: true }];
  }

  stop(): void {
    this.#stopped = true;
    this.#setTimer(undefined);
  }

  /** Runs the rules and writes nothing. If there is nothing to write, it sets the timer, and no pass is needed. */
  needsPass(entry: JobEntry): boolean {
    // A pass under way, or a retry that is waiting, looks at the job again by itself.
    if (this.#passing || this.#setbacks > 0) return false;
    if (this.#straysToLabel(entry.job).length > 0) return true;
    const observation = this.#observe(entry, false);
    const finished = isFinished(entry.job.state);
    const plan: Plan = finished ? planFinished(observation) : new JobActor().decide('resync', observation);
    if (plan.intents.length > 0) return true;
    if (plan.timer?.purpose === 'statusWrite') return (this.#timer?.at ?? Infinity) > plan.timer.at;
    this.#setTimer(plan.timer?.at);
    return false;
  }

  async pass(cause: WakeCause): Promise<void> {
    this.#passing = true;
    try {
      await this.#pass(cause);
    } catch (error) {
      const refused = error instanceof ApiError && error.status < 500 && error.status !== 429;
      this.#retryLater(refused ? LONGEST_RETRY_MS : LONGEST_OUTAGE_RETRY_MS);
      throw error;
    } finally {
      this.#passing = false;
    }
  }

  async #pass(cause: WakeCause): Promise<void> {
    const job = this.#entry()?.job;
    if (!job) return;
    const strays = this.#straysToLabel(job).slice(0, 2 * MAX_WRITES_PER_PASS);
    if (strays.length > 0) {
      await this.#writesFor(job).label(strays);
      const labelled = new Set(strays);
      this.strays = this.strays.filter((stray) => !labelled.has(stray));
      return this.#wake(cause);
    }
    let turn = this.#decide(cause, false);
    if (turn?.decision.intents[0]?.type === 'confirmPods') {
      await this.#writesFor(job).confirmPods();
      turn = this.#decide(cause, true);
    }
    if (turn) await this.#carryOut(cause, turn.observation, turn.decision);
  }

  #decide(cause: WakeCause, podsConfirmed: boolean): { observation: Observation; decision: Decision } | undefined {
    const entry = this.#entry();
    if (!entry) return undefined;
    const observation = this.#observe(entry, podsConfirmed);
    this.#actor ??= new JobActor();
    return { observation, decision: this.#actor.decide(cause, observation) };
  }

  async #carryOut(cause: WakeCause, observation: Observation, decision: Decision): Promise<void> {
    const context = this.#context;
    let job = observation.job;
    let writes: ChildWrites | undefined;
    const childWrites = (): ChildWrites => (writes ??= this.#writesFor(job));
    // Set before the writes, so that a deadline is on time even if they keep failing.
    this.#setTimer(decision.timer?.at);
    try {
      for (const intent of decision.intents) {
        if (intent.type === 'writeStatus') {
          const written = await writeStatus(context, job, intent);
          if (!written) return this.#wake('job.changed');
          job = written;
          this.#noteStep(cause, observation, decision, intent.status);
        } else if (intent.type === 'confirmJob') {
          if (!(await confirmJob(context, job))) return this.#wake('job.changed');
        } else if (intent.type === 'deleteJob') {
          if (!(await deleteJob(context, job))) return this.#wake('job.changed');
        } else if (intent.type === 'syncPodGroup') await childWrites().syncPodGroup(intent);
        else if (intent.type === 'delete') await childWrites().delete(intent.deletions);
        else if (intent.type === 'create') await childWrites().create(intent);
      }
    } finally {
      writes?.recordEvents();
    }

    // A substate can change with nothing to store, as when the last pod of a suspended job has gone.
    const isOnRecord =
      job.status.conditions && decision.state === job.state && decision.timer?.purpose !== 'statusWrite';
    if (job === observation.job && isOnRecord) this.#noteStep(cause, observation, decision, job.status);
    if (this.#gonePods.length > 0) {
      const judged = new Set(observation.pods);
      this.#gonePods = this.#gonePods.filter((pod) => !judged.has(pod) || decision.undecided?.includes(pod));
    }
    const refusalLifted = this.#refusedChange !== undefined && !writes?.refused;
    this.#refusedChange = writes?.refused?.change;
    if (writes?.refused) throw writes.refused.error;
    const finished = isFinished(decision.state);
    if (finished && !writes) this.#actor = undefined;
    if (writes?.metStaleCache) return this.#retryLater(LONGEST_OUTAGE_RETRY_MS);
    this.#setbacks = 0;
    // Our own writes come back through the watches as old news, and a pass takes at most one transition.
    // A job reaches Running only when no other transition is waiting.
    const mayMoveOn = decision.cause !== undefined && !finished && decision.state !== 'Running';
    if (writes || refusalLifted) this.#wake('pod.changed');
    else if (job !== observation.job && mayMoveOn) this.#wake('job.changed');
  }

  #observe({ job, suspendSeen, patchedUp }: JobEntry, podsConfirmed: boolean): Observation {
    const { clock, settings, children, priorities, pruning } = this.#context;
    const pods = children.Pod.of(this.#key);
    const stillHere = this.#gonePods.length > 0 ? new Set(pods.map(({ uid }) => uid)) : undefined;
    // A pod that only lost its shard label comes back.
    if (stillHere) this.#gonePods = this.#gonePods.filter(({ uid }) => !stillHere.has(uid));
    return {
      now: clock.now(),
      settings,
      job,
      pods: pods.concat(this.#gonePods),
      services: children.Service.of(this.#key),
      podGroup: children.PodGroup.of(this.#key).find(({ name }) => name === job.name),
      priorities,
      refusals: this.#refusals.current(job.generation),
      refusedChange: this.#refusedChange,
      suspendSeen,
      statusUnsaved: patchedUp && !pruning.active,
      podsConfirmed,
    };
  }

  #noteStep(event: WakeCause, { job, now }: Observation, decision: Decision, status: Job['status']): void {
    const to = `${decision.state}.${decision.substate}`;
    const from = this.#position ?? (job.status.conditions ? job.state : undefined);
    this.#position = to;
    if ((from === to || from === decision.state) && decision.cause === undefined) return;
    // This guard holds on every pass of the wait.
    if (to === from && decision.cause === 'evaluatorAtWork') return;
    const cause = decision.cause ?? (from === undefined ? 'submitted' : (status.reason ?? decision.substate));
    const message = status.message ?? status.conditions?.at(-1)?.message ?? '';
    this.#context.transitions?.transition(job, { from, to, cause, event, message, at: now });
  }

  /** The pods of a finished job that keeps them are of no interest, and an old cluster may have very many. */
  #straysToLabel(job: Job): readonly Stray[] {
    const keepsChildren = isFinished(job.state) && job.spec.cleanPodPolicy === 'None';
    return keepsChildren ? this.strays.filter(({ kind }) => kind === 'PodGroup') : this.strays;
  }

  #entry(): JobEntry | undefined {
    const entry = this.#context.jobs.entries.get(this.#key);
    return entry?.job.uid === this.uid ? entry : undefined;
  }

  #writesFor(job: Job): ChildWrites {
    return new ChildWrites(this.#context, job, this.#refusals, this.#setbacks);
  }

  #retryLater(longestMs: number): void {
    const now = this.#context.clock.now();
    const retryAt = now + Math.min(FIRST_RETRY_MS * 2 ** this.#setbacks++, longestMs);
    const planned = this.#timer?.at ?? Infinity;
    this.#setTimer(planned > now ? Math.min(planned, retryAt) : retryAt);
  }

  #setTimer(at: number | undefined): void {
    if (at === this.#timer?.at) return;
    this.#timer?.cancel();
    this.#timer = undefined;
    if (at === undefined || this.#stopped) return;
    const { clock } = this.#context;
    const cancel = clock.after(Math.min(Math.max(1, at - clock.now()), LONGEST_TIMER_MS), () => {
      this.#timer = undefined;
      this.#wake('timer');
    });
    this.#timer = { at, cancel };
  }
}
