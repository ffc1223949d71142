// `stall-seconds`: which logs are watched, when to look at them, and when their silence is a stall.
import type { Pod } from '../model/pod.js';
import type { Enquiry, LogsFinding } from '../observe/findings.js';
import { noted, type Pass } from '../observe/pass.js';

/** An early first look tells soon of a watch that is blind, and one that is blind tries again as often. */
const SOON_MS = 60_000;
/** A silence that was found longer ago than this is looked into again before anything is made of it. */
const FRESH_MS = 30_000;
const SHORTEST_PAUSE_MS = 500;

type Silence = Extract<LogsFinding, { result: 'silent' }>;

/** The lead's first. There are none unless every replica has started, and none is about to end or restart. */
export function watchedPods({ inventory: { replicas, lead, discarded }, ledger }: Pass): Pod[] {
  const stillRuns = ({ phase, stopped, blocker, unreachable }: Pod): boolean =>
    phase === 'Running' && !stopped && !blocker && !unreachable;
  if (ledger.leadSucceededAt !== undefined || discarded.some(stillRuns)) return [];
  const leads: Pod[] = [];
  const others: Pod[] = [];
  for (const { record, pod, podState, group } of replicas) {
    if (record.outcome) continue;
    if (!pod || podState !== 'running' || pod.blocker || pod.stopped) return [];
    // A lead that has done its work is not failed for a sidecar that runs on.
    if (pod.exit && (!pod.exit.final || (pod.exit.code === 0 && group === lead))) return [];
    (group === lead ? leads : others).push(pod);
  }
  return [...leads, ...others];
}

/** The time starts again when a replica ends, restarts or is scaled away: it may have been the one that logged. */
export function watchLogs(pass: Pass): Pass {
  const { job, ledger, now, newlyEnded, inventory } = pass;
  if (job.options.stallSeconds === undefined && ledger.watchedSince === undefined) return pass;
  if (job.options.stallSeconds === undefined || watchedPods(pass).length === 0)
    return noted(noted(pass, 'watchedSince', undefined), 'blind', undefined);
  const wasInterrupted = inventory.replicas.some(
    ({ restarts, loss }) => loss ?? (restarts && restarts.shown.training > restarts.known.training),
  );
  const hasChanged = newlyEnded.length > 0 || wasInterrupted || inventory.scaledDown;
  const watching = noted(pass, 'watchedSince', hasChanged ? now : (ledger.watchedSince ?? now));
  const finding = currentWatch(watching)?.finding;
  if (!finding) return watching;
  // The first cause stands, or an error that names a port would be written anew at each look.
  return noted(watching, 'blind', finding.result === 'blind' ? (ledger.blind ?? finding.cause) : undefined);
}

interface Watch {
  readonly since: number;
  readonly periodMs: number;
  readonly enquiry: Enquiry;
  /** The latest, if it is about these very containers. */
  readonly finding: LogsFinding | undefined;
}

function currentWatch(pass: Pass): Watch | undefined {
  const { watchedSince: since } = pass.ledger;
  const { stallSeconds: seconds } = pass.job.options;
  const pods = since === undefined ? [] : watchedPods(pass);
  if (since === undefined || seconds === undefined || pods.length === 0) return undefined;
  const watch = [since, seconds, ...pods.map(({ uid, startedAt }) => `${uid}@${startedAt}`)].join();
  const finding = pass.findings?.logs?.watch === watch ? pass.findings.logs : undefined;
  return { since, periodMs: seconds * 1000, enquiry: { type: 'logs', watch, pods, seconds }, finding };
}

function stalledAt({ since, periodMs }: Watch, silence: Silence): number {
  return Math.max(since, silence.since) + periodMs;
}

/** The finding that shows the job to have stalled, if there is one. */
export function provenStall(pass: Pass): Silence | undefined {
  const watch = currentWatch(pass);
  const finding = watch?.finding;
  if (!watch || finding?.result !== 'silent') return undefined;
  return stalledAt(watch, finding) <= finding.askedAt && pass.now < finding.answeredAt + FRESH_MS ? finding : undefined;
}

export function nextLookAtLogs(pass: Pass): { enquiry: Enquiry; at: number } | undefined {
  const watch = currentWatch(pass);
  if (!watch) return undefined;
  const { since, periodMs, enquiry, finding } = watch;
  if (!finding) return { enquiry, at: since + Math.min(periodMs, SOON_MS) };
  const after = (least: number, wanted: number, most: number): number =>
    Math.max(finding.answeredAt + Math.max(least, SHORTEST_PAUSE_MS), Math.min(wanted, finding.answeredAt + most));
  switch (finding.result) {
    // The line's time is by its node's clock, so it only ever says when to look.
    case 'heard':
      return { enquiry, at: after(periodMs / 20, finding.lineAt + periodMs, periodMs) };
    case 'blind':
      return { enquiry, at: after(0, finding.answeredAt + SOON_MS, periodMs) };
    case 'silent':
      return { enquiry, at: after(0, stalledAt(watch, finding), periodMs / 2) };
  }
}
