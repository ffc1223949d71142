// What a pass notes in the ledger before anything is judged.
import type { Pass } from '../observe/pass.js';
import { noteCrashLoopOver } from './crash-loop.js';
import { skipUnusableWait } from './head-wait.js';
import { noteWhatIsIgnored } from './notes.js';
import { chooseService, noteAllPodsMade, noteDefaults, noteRoundStarted, runStartDeadline } from './progress.js';
import { noteSilence } from './silence.js';
import { watchLogs } from './stall-watch.js';
import { noteStuckPod } from './stuck-pod.js';
import { noteTemplates } from './template-edits.js';
import { noteUnknownFields } from './unknown-fields.js';

const SETTINGS = [noteDefaults, chooseService, noteWhatIsIgnored, noteUnknownFields];
const PROGRESS = [noteAllPodsMade, noteRoundStarted, runStartDeadline, noteStuckPod, watchLogs, noteSilence];

/** All that a suspended job notes. */
export function recordSettings(pass: Pass): Pass {
  return [...SETTINGS, noteTemplates].reduce((noted, note) => note(noted), pass);
}

export function recordProgress(pass: Pass): Pass {
  const steps = [...SETTINGS, ...PROGRESS, noteCrashLoopOver, noteTemplates, skipUnusableWait];
  return steps.reduce((noted, note) => note(noted), pass);
}
