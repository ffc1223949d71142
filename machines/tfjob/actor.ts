// One job's running chart. It never runs ahead of the record: whenever its state is not the stored one, because a
// write failed or somebody else made one, it is rebuilt from the stored status.
import { createActor, type Actor } from 'xstate';
import { tfjobChart } from './chart.js';
import type { JobState } from './conditions.js';
import type { Plan } from './intents.js';
import type { Observation, WakeCause } from './observation.js';

export interface Decision extends Plan {
  readonly state: JobState;
  readonly substate: string;
  /** The guard that took a transition in this pass. */
  readonly cause: string | undefined;
}

export class JobActor {
  #actor: Actor<typeof tfjobChart> | undefined;

  decide(cause: WakeCause, observation: Observation): Decision {
    const stored = observation.job.state;
    if (!this.#actor || positionOf(this.#actor).state !== stored) this.#actor = restore(stored);
    const actor = this.#actor;
    actor.send({ type: cause, observation });
    const { status, error, context } = actor.getSnapshot();
    if (status === 'error' || !context.plan) {
      this.#actor = undefined;
      throw error instanceof Error ? error : new Error('the job chart made no plan', { cause: error });
    }
    const { intents, timer, undecided } = context.plan;
    return { ...positionOf(actor), cause: context.cause, intents, timer, undecided };
  }
}

function restore(state: JobState): Actor<typeof tfjobChart> {
  const actor = createActor(tfjobChart, { snapshot: tfjobChart.resolveState({ value: state, context: {} }) });
  // Without an error subscriber, XState rethrows from a timer and ends the process. `decide` throws it instead.
  actor.subscribe({ error: () => undefined });
  return actor.start();
}

function positionOf(actor: Actor<typeof tfjobChart>): { state: JobState; substate: string } {
  const [position] = Object.entries(actor.getSnapshot().value) as [[JobState, string]];
  return { state: position[0], substate: position[1] };
}
