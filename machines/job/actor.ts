// One job's running chart. It never runs ahead of the record: whenever its state is not the stored one, because a
// write failed or somebody else made one, it is rebuilt from the stored status.
import { createActor, type Actor, type InspectionEvent } from 'xstate';
import { jobChart } from './chart.js';
import type { JobState } from './model/state.js';
import type { Observation } from './observe/observation.js';
import type { FieldCheck, Plan } from './plan/intents.js';

export interface Decision extends Plan {
  readonly state: JobState;
  readonly substate: string;
  /** The guard of the last transition that this pass took, but for its choice of a substate. */
  readonly cause: string | undefined;
  /** Nothing is planned: read the job's pods from the API server, and ask again. */
  readonly needsLivePods: boolean;
  /** Nothing is planned: make this check, and ask again. */
  readonly fieldCheck: FieldCheck | undefined;
  /** Once this plan has changed the status, another pass is due. */
  readonly lookAgain: boolean;
}

export class JobActor {
  #actor: Actor<typeof jobChart> | undefined;
  #cause: string | undefined;

  decide(observation: Observation): Decision {
    const stored = observation.job.state;
    if (!this.#actor || positionOf(this.#actor).state !== stored) this.#actor = this.#restore(stored);
    const actor = this.#actor;
    this.#cause = undefined;
    actor.send({ type: 'wake', observation });
    const { status, error, context } = actor.getSnapshot();
    if (status === 'error' || !context.plan) {
      this.#actor = undefined;
      throw error instanceof Error ? error : new Error('the job chart made no plan', { cause: error });
    }
    const { plan, needsLivePods = false, fieldCheck, lookAgain = false } = context;
    return { ...plan, ...positionOf(actor), cause: this.#cause, needsLivePods, fieldCheck, lookAgain };
  }

  #restore(state: JobState): Actor<typeof jobChart> {
    const snapshot = jobChart.resolveState({ value: state, context: { state } });
    const actor = createActor(jobChart, { snapshot, inspect: (event) => this.#noteCause(event) });
    // Without an error subscriber, XState rethrows from a timer and ends the process. `decide` throws it instead.
    actor.subscribe({ error: () => undefined });
    return actor.start();
  }

  #noteCause(event: InspectionEvent): void {
    if (event.type !== '@xstate.microstep' || event.event.type === 'wait') return;
    for (const { guard, target } of event._transitions) if (target && typeof guard === 'string') this.#cause = guard;
  }
}

function positionOf(actor: Actor<typeof jobChart>): { state: JobState; substate: string } {
  const [position] = Object.entries(actor.getSnapshot().value) as [[JobState, string]];
  return { state: position[0], substate: position[1] };
}
