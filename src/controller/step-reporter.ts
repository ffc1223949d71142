import type { Decision } from '../../machines/job/actor.js';
import type { JobStatus } from '../../machines/job/model/api.js';
import type { Observation, WakeCause } from '../../machines/job/observe/observation.js';
import { stepMessage } from '../report/step-message.js';
import type { TransitionObserver } from './observers.js';

/** Tells the dashboard's history of each step that one job has taken, once it is stored. */
export class StepReporter {
  readonly #observer: TransitionObserver | undefined;
  #position: string | undefined;

  constructor(observer: TransitionObserver | undefined) {
    this.#observer = observer;
  }

  report(event: WakeCause, { job, now }: Observation, decision: Decision, status: JobStatus): void {
    const to = `${decision.state}.${decision.substate}`;
    const from = this.#position ?? (job.status.conditions ? job.state : undefined);
    this.#position = to;
    if ((from === to || from === decision.state) && decision.cause === undefined) return;
    const cause = decision.cause ?? (from === undefined ? 'submitted' : (status.reason ?? decision.substate));
    const message = stepMessage(decision, status);
    this.#observer?.transition(job, { from, to, cause, event, message, at: now });
  }
}
