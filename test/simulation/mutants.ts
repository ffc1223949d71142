// Safeguards to take out of the real source, one at a time. If the simulation passes without one, it proves too little.
import type { Rule } from './timeline.js';

export interface Mutation {
  file: string;
  replace: string;
  with: string;
  /** The rules that may catch it: it must fail for the right reason. */
  breaks: Rule[];
}

export const MUTANTS = {
  'no-fence': {
    file: 'src/controller/shard-context.ts',
    replace: 'fence.assertHeld();\n      stopping',
    with: 'stopping',
    breaks: ['one writer'],
  },
  'no-owner-uid': {
    file: 'machines/job/model/child.ts',
    replace: 'child.ownerUid === job.uid',
    with: 'child.ownerUid !== undefined',
    breaks: ['only what it owns', 'scripted verdict', 'scripted retries'],
  },
  'no-delete-uid': {
    file: 'src/controller/execute/delete.ts',
    replace: 'preconditions = { uid: child.uid, ',
    with: 'preconditions = { ',
    breaks: ['only what it owns', 'stored before deleted'],
  },
  'cleanup-before-verdict': {
    file: 'machines/job/plan/finished.ts',
    replace: "[ending.write ?? { type: 'confirmJob' }, ...deletes]",
    with: "[...deletes, ending.write ?? { type: 'confirmJob' }]",
    breaks: ['stored before deleted'],
  },
  'delete-before-retry': {
    file: 'machines/job/plan/unfinished.ts',
    replace: '[write, ...writes]',
    with: '[...writes, write]',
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
    file: 'machines/job/policy/retry.ts',
    replace: '...withRecords(pass.ledger, changes),',
    with: '...withRecords(pass.ledger, changes), run: pass.ledger.run + 1,',
    breaks: ['never replaced undisturbed'],
  },
  'blames-survivors': {
    file: 'machines/job/observe/survivors.ts',
    replace: 'if (news.length > 0) notePeerLoss',
    with: 'if (news.length < 0) notePeerLoss',
    breaks: ['scripted verdict', 'scripted retries'],
  },
  'charges-reboots': {
    file: 'machines/job/observe/learn.ts',
    replace: 'const free = replica.record.freeRestarts ?? [];',
    with: 'const free = [];',
    breaks: ['scripted verdict', 'scripted retries'],
  },
  'no-clock-margin': {
    file: 'machines/job/model/time.ts',
    replace: 'CLOCK_MARGIN_MS = 30_000',
    with: 'CLOCK_MARGIN_MS = 0',
    breaks: ['scripted verdict', 'scripted retries'],
  },
  'no-wait-for-last-phase': {
    file: 'machines/job/policy/last-phase.ts',
    replace: 'if (stopped.length === 0) return 0;',
    with: 'if (stopped.length >= 0) return 0;',
    breaks: ['scripted verdict', 'scripted retries', 'never run again'],
  },
  'trusts-empty-log': {
    file: 'src/controller/enquiries/logs.ts',
    replace: 'this.#emptySince.get(key) ?? clock.wallTime()',
    with: '0',
    breaks: ['never early', 'scripted verdict'],
  },
  'blind-is-silent': {
    file: 'src/controller/enquiries/logs.ts',
    replace: 'if (causes[0] !== undefined) return',
    with: 'if (causes.length < 0) return',
    breaks: ['never early', 'scripted verdict'],
  },
  'defaults-follow-file': {
    file: 'machines/job/model/job.ts',
    replace: 'status.startTime !== undefined || isFinished(state)',
    with: 'isFinished(state)',
    breaks: ['scripted verdict', 'never early', 'option'],
  },
  'no-timer': {
    file: 'src/controller/job-timer.ts',
    replace: 'this.#onDue();',
    with: '',
    breaks: ['no lost wake-up'],
  },
} satisfies Record<string, Mutation>;
