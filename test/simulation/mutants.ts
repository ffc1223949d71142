// Safeguards to take out of the real source, one at a time. If the simulation passes without one, it proves too little.
import type { JobScript, Scenario } from './scenario.js';
import type { Rule } from './timeline.js';

export interface Mutation {
  file: string;
  replace: string;
  with: string;
  /** The rules that may catch it: it must fail for the right reason. */
  breaks: Rule[];
  /** The scenarios in which the safeguard is likely to matter. `npm test` spends no time on the others. */
  needs?: (scenario: Scenario) => boolean;
}

const aJob = (fits: (job: JobScript) => unknown) => (scenario: Scenario) => scenario.jobs.some(fits);
const anAction = (...types: string[]) => aJob(({ actions }) => actions.some(({ type }) => types.includes(type)));
const isWatched = aJob(({ options }) => options['stall-seconds']);
const losesAPeer = (scenario: Scenario) =>
  aJob(({ synchronous }) => synchronous)(scenario) && anAction('drain', 'evict', 'loseNode', 'reboot')(scenario);

export const MUTANTS = {
  'no-fence': {
    file: 'src/controller/shard-context.ts',
    replace: 'fence.assertHeld();\n      stopping',
    with: 'stopping',
    breaks: ['one writer'],
    needs: ({ faults }) => faults.some(({ type }) => type === 'pause'),
  },
  'asks-no-node': {
    file: 'machines/job/episode/close.ts',
    replace: 'if (needsProof(pass)) return unproven;',
    with: 'if (needsProof(pass)) return [];',
    breaks: ['scripted verdict', 'scripted retries'],
    needs: (scenario) => losesAPeer(scenario) && anAction('loseNode')(scenario),
  },
  'charges-every-rank': {
    file: 'machines/job/episode/decide.ts',
    replace: 'firsts.includes(replica) ||',
    with: 'untolerated.length > 0 ||',
    breaks: ['scripted verdict', 'scripted retries'],
    needs: aJob(({ synchronous }) => synchronous),
  },
  'lifts-finalizer-early': {
    file: 'machines/job/policy/tracking.ts',
    replace: 'held.filter((pod) => !atWork.has(pod))',
    with: 'held',
    breaks: ['stored before deleted'],
    needs: aJob(({ swept }) => swept),
  },
  'no-owner-uid': {
    file: 'machines/job/model/child.ts',
    replace: 'child.ownerUid === job.uid',
    with: 'child.ownerUid !== undefined',
    breaks: ['only what it owns', 'scripted verdict', 'scripted retries'],
    needs: anAction('recreate'),
  },
  'no-delete-uid': {
    file: 'src/controller/execute/delete.ts',
    replace: 'preconditions = { uid: child.uid, ',
    with: 'preconditions = { ',
    breaks: ['only what it owns', 'stored before deleted'],
    needs: (scenario) => scenario.flakiness >= 0.3 && anAction('suspend', 'recreate')(scenario),
  },
  'cleanup-before-verdict': {
    file: 'machines/job/plan/finished.ts',
    replace: "[ending.write ?? { type: 'confirmJob' }, ...deletes,",
    with: "[...deletes, ending.write ?? { type: 'confirmJob' },",
    breaks: ['stored before deleted'],
  },
  'delete-before-retry': {
    file: 'machines/job/plan/unfinished.ts',
    replace: '[write, ...writes,',
    with: '[...writes, write,',
    breaks: ['stored before deleted'],
  },
  'no-status-version': {
    file: 'src/controller/execute/job-writes.ts',
    replace: "{ op: 'replace', path: '/metadata/resourceVersion', value: job.resourceVersion },",
    with: '',
    breaks: ['one verdict', 'only what it owns', 'scripted retries'],
  },
  'forgets-gone-pods': {
    file: 'src/controller/cache/gone-pods.ts',
    replace: 'present.concat(this.#pods)',
    with: 'present',
    breaks: ['never run again', 'scripted retries', 'scripted verdict'],
  },
  'drained-pod-counts': {
    file: 'machines/job/observe/pod-state.ts',
    replace: 'if (pod.seenEnded) return',
    with: 'if (hasEnded(pod)) return',
    breaks: ['scripted verdict', 'scripted retries'],
  },
  'replaces-healthy-pods': {
    file: 'machines/job/episode/decide.ts',
    replace: 'return down.filter(({ record }) => isFinal(record.fall));',
    with: "return 'unfinished';",
    breaks: ['never replaced undisturbed'],
  },
  'blames-survivors': {
    file: 'machines/job/episode/blame.ts',
    replace: 'if (!followsLoss(replica)) return times;',
    with: 'if (times >= 0) return times;',
    breaks: ['scripted verdict', 'scripted retries'],
    needs: losesAPeer,
  },
  'charges-reboots': {
    file: 'machines/job/observe/restarts.ts',
    replace: 'Math.max(0, count - excused)',
    with: 'count',
    breaks: ['scripted verdict', 'scripted retries'],
    needs: anAction('reboot'),
  },
  'no-clock-margin': {
    file: 'machines/job/model/time.ts',
    replace: 'CLOCK_MARGIN_MS = 30_000',
    with: 'CLOCK_MARGIN_MS = 0',
    breaks: ['scripted verdict', 'scripted retries'],
    needs: (scenario) => scenario.nodeSkewMs > 3000 && losesAPeer(scenario),
  },
  'no-wait-for-last-phase': {
    file: 'machines/job/episode/close.ts',
    replace: 'pod.outcome.succeeded || isAtStake ? LONGEST_WAIT_MS : 0',
    with: '0',
    breaks: ['scripted verdict', 'scripted retries', 'never run again'],
    needs: aJob(({ plot }) => plot === 'race'),
  },
  'trusts-empty-log': {
    file: 'src/controller/enquiries/logs.ts',
    replace: 'this.#emptySince.get(key) ?? clock.wallTime()',
    with: '0',
    breaks: ['never early', 'scripted verdict'],
    needs: isWatched,
  },
  'blind-is-silent': {
    file: 'src/controller/enquiries/logs.ts',
    replace: 'if (causes[0] !== undefined) return',
    with: 'if (causes.length < 0) return',
    breaks: ['never early', 'scripted verdict'],
    needs: (scenario) => scenario.logsForbiddenMs > 0 && isWatched(scenario),
  },
  'defaults-follow-file': {
    file: 'machines/job/model/job.ts',
    replace: 'status.startTime !== undefined || isFinished(state)',
    with: 'isFinished(state)',
    breaks: ['scripted verdict', 'never early', 'option'],
    needs: ({ byDefaults }) => byDefaults,
  },
  'no-timer': {
    file: 'src/controller/job-timer.ts',
    replace: 'this.#onDue();',
    with: '',
    breaks: ['no lost wake-up'],
  },
  'elastic-restarts-all': {
    file: 'machines/job/policy/restart-policy.ts',
    replace: '(isElastic(job) || toleratesFailure(job, group))',
    with: 'false',
    breaks: ['never replaced undisturbed'],
    needs: (scenario) => aJob(({ elastic }) => elastic)(scenario) && losesAPeer(scenario),
  },
  'elastic-minimum-is-too-few': {
    file: 'machines/job/policy/failure.ts',
    replace: 'missing.length < least',
    with: 'missing.length <= least',
    breaks: ['scripted verdict'],
    needs: aJob(({ elastic }) => elastic?.dropouts.length),
  },
  'any-worker-decides': {
    file: 'machines/kinds/pytorchjob/kind.ts',
    replace: "type === WORKER && elastic ? 'any'",
    with: "type === WORKER ? 'any'",
    breaks: ['scripted verdict'],
    needs: aJob(({ kind, allWorkers }) => kind === 'PyTorchJob' && allWorkers),
  },
  'autoscaler-stays': {
    file: 'machines/job/plan/deletions.ts',
    replace: 'deletionsOf(child.kind, [child], job)',
    with: '[]',
    breaks: ['nothing leaks', 'autoscaler'],
    needs: aJob(({ elastic }) => elastic?.metrics),
  },
  'namesakes-both-run': {
    file: 'machines/job/plan/children.ts',
    replace: 'pass.namesake !== undefined ||',
    with: '',
    breaks: ['one name, one job'],
    needs: aJob(({ givesWay }) => givesWay),
  },
} satisfies Record<string, Mutation>;
