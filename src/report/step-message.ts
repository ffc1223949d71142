import type { JobStatus } from '../../machines/job/model/api.js';
import { sentence } from '../../machines/job/model/text.js';
import type { Plan } from '../../machines/job/plan/intents.js';

/** What set a step off, and then what the job waits for. The status says only the latter when something blocks the job. */
export function stepMessage({ intents }: Plan, status: JobStatus): string {
  const write = intents.find((intent) => intent.type === 'writeStatus');
  const disruptions =
    write?.events.filter(({ reason }) => reason === 'PodDisrupted').map(({ message }) => message) ?? [];
  const restart = write?.restarted ? status.ledger?.lastRestart : undefined;
  const wait = status.message ?? status.conditions?.at(-1)?.message ?? '';
  const causes = [...new Set([...disruptions, restart ?? []].flat())].filter((cause) => !wait.includes(cause));
  return [...causes.map(sentence), wait].join(' ');
}
