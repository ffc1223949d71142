// A diagnosis as `explain` prints it.
import { OWN_PREFIX } from '../../machines/job/model/names.js';
import { formatTime } from '../../machines/job/model/time.js';
import type { Diagnosis } from './diagnosis.js';
import { formatDuration } from './durations.js';
import { TIMER_LABELS, countStandings, notableReplicas, restartsOf, standingLabel, standingOf } from './labels.js';
import { stepsOf } from './timeline.js';

const REPLICAS_SHOWN = 20;

export function diagnosisText(job: Diagnosis, now: number): string {
  const { nextTimer, replicaDetails } = job;
  const when = (at: number): string =>
    `${formatTime(at)} (${at > now ? `in ${formatDuration(at - now)}` : `${formatDuration(now - at)} ago`})`;
  const facts: [string, string | undefined][] = [
    ['Reason', job.reason],
    ['Next timer', nextTimer && `${TIMER_LABELS[nextTimer.purpose]} at ${when(nextTimer.at)}`],
    ['Retries', `${job.retries}${job.backoffLimit === undefined ? '' : ` of ${job.backoffLimit}`}`],
    [
      'Replicas',
      countStandings(replicaDetails)
        .map(([standing, count]) => `${count} ${standingLabel(standing).toLowerCase()}`)
        .join(', '),
    ],
    ['Created', job.createdAt === undefined ? undefined : when(job.createdAt)],
    ['Ended', job.completedAt === undefined ? undefined : when(job.completedAt)],
  ];
  const replicas = notableReplicas(replicaDetails, REPLICAS_SHOWN);
  const omitted = replicaDetails.length - replicas.length;

  const sections = [
    [`${job.namespace}/${job.name}: ${job.state} (${job.substate})`, job.sentence],
    table(
      [],
      facts.flatMap(([label, value]) => (value ? [[`${label}:`, value]] : [])),
    ),
    table(
      ['PROBLEM'],
      job.problems.map((problem) => [problem]),
    ),
    table(
      ['OPTION', 'VALUE', 'EFFECT'],
      job.optionEffects.map(({ name, value, text }) => [OWN_PREFIX + name, value, text]),
    ),
    table(
      ['REPLICA', 'PHASE', 'EXIT', 'RESTARTS', 'NODE', 'REASON'],
      replicas.map((replica) => [
        replica.name,
        standingLabel(standingOf(replica)),
        replica.exitCode,
        restartsOf(replica),
        replica.node,
        replica.reason,
      ]),
    ).concat(omitted > 0 ? [`and ${omitted} more; -o json lists them all`] : []),
    table(
      ['DISRUPTED', 'POD', 'NODE', 'REASON', 'MESSAGE'],
      job.disruptions.map(({ at, pod, node, reason, message }) => [formatTime(at), pod, node, reason, message]),
    ),
    table(
      ['SINCE', 'STATE', 'MESSAGE'],
      stepsOf(job.conditions).map(({ at, to, message }) => [
        at === undefined ? undefined : formatTime(at),
        to,
        message,
      ]),
    ),
  ];
  return `${sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join('\n'))
    .join('\n\n')}\n`;
}

/** Messages come from pods and users, and an escape sequence in one would be obeyed by the terminal. */
export function printable(text: string): string {
  return text.replace(/\s*\n\s*/g, ' ').replace(/[\p{Cc}\p{Bidi_Control}]/gu, '\uFFFD');
}

function table(header: string[], rows: (string | number | undefined)[][]): string[] {
  if (rows.length === 0) return [];
  const cells = [...(header.length > 0 ? [header] : []), ...rows].map((row) =>
    row.map((cell) => String(cell ?? '') || '-'),
  );
  const width = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join('  ')
      .trimEnd(),
  );
}
