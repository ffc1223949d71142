import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { formatShortDuration } from '../../report/durations.js';
import type { FailedPass, QueueOverview, QueueRow } from '../api.js';
import { useLive } from './live.js';
import { Age, Card, Empty, Figure, Loaded, Notice, formatCount, formatShard } from './parts.js';
import { jobPath, useTitle } from './router.js';

type Reading = Extract<QueueOverview, { redis: 'up' }>;

const READINGS_KEPT = 120;
const READINGS_PER_RATE = 5;

export function QueuesView(): JSX.Element {
  const live = useLive<QueueOverview>('/api/queues');
  useTitle('Queues');
  return (
    <>
      <div class="heading">
        <h1>Queues</h1>
        {live.data?.redis === 'up' && (
          <a class="button" href="/queues" target="_self">
            Open Bull Board
          </a>
        )}
      </div>
      <Loaded live={live}>
        {(overview) =>
          overview.redis === 'up' ? (
            <Overview reading={overview} />
          ) : (
            <div class="card" role="alert" data-tone="warning">
              <Empty title="Redis is down">
                {overview.error} Jobs go on: each instance hands work straight to its actors, and returns to the queues
                by itself.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </>
  );
}

/** Passes a second. A tally that fell was reset with its queue, and counts for nothing. */
function rate(earlier: Reading | undefined, later: Reading, queues: QueueRow[] = later.queues): number | undefined {
  if (!earlier || earlier.readAt === later.readAt) return undefined;
  const passes = queues.reduce(
    (sum, { shard, finished }) => sum + Math.max(0, finished - (earlier.queues[shard]?.finished ?? 0)),
    0,
  );
  return (1000 * passes) / (later.readAt - earlier.readAt);
}

function Overview({ reading }: { reading: Reading }): JSX.Element {
  const readings = useRef<Reading[]>([]).current;
  if (readings.at(-1)?.readAt !== reading.readAt) readings.push(reading);
  if (readings.length > READINGS_KEPT) readings.shift();

  const { queues, failedPasses } = reading;
  const earlier = readings.at(-1 - READINGS_PER_RATE) ?? readings[0];
  const total = (field: 'waiting' | 'active' | 'failed'): number =>
    queues.reduce((sum, queue) => sum + queue[field], 0);
  const waits = queues.flatMap((queue) => queue.oldestWaitMs ?? []);
  const count = (value: number): JSX.Element => (
    <td class={value > 0 ? 'number' : 'number muted'}>{formatCount(value)}</td>
  );
  return (
    <>
      {reading.degraded && (
        <Notice tone="warning">Redis answers, but this instance is handing work straight to its actors for now.</Notice>
      )}
      <div class="figures">
        <Figure label="Waiting">{formatCount(total('waiting'))}</Figure>
        <Figure label="In a pass">{formatCount(total('active'))}</Figure>
        <Figure label="Oldest wait">{waits.length > 0 ? formatShortDuration(Math.max(...waits)) : '–'}</Figure>
        <Figure label="Passes a second">
          {rate(earlier, reading)?.toFixed(1) ?? '–'}
          <Sparkline values={readings.flatMap((later, index) => rate(readings[index - 1], later) ?? [])} />
        </Figure>
        <Figure label="Failed passes kept">{formatCount(total('failed'))}</Figure>
      </div>
      <div class="columns">
        <Card title="By shard">
          <div class="scroll">
            <table class="compact">
              <thead>
                <tr>
                  <th>Queue</th>
                  {['Waiting', 'In a pass', 'Oldest wait', 'Passes/s', 'Failed'].map((title) => (
                    <th key={title} class="number">
                      {title}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {queues.map((queue) => (
                  <tr key={queue.shard}>
                    <td>
                      <a href={`/queues/queue/${encodeURIComponent(queue.name)}`} target="_self">
                        {queue.name}
                      </a>
                    </td>
                    {count(queue.waiting)}
                    {count(queue.active)}
                    <td class="number muted">
                      {queue.oldestWaitMs === undefined ? '–' : formatShortDuration(queue.oldestWaitMs)}
                    </td>
                    <td class="number muted">{rate(earlier, reading, [queue])?.toFixed(1) ?? '–'}</td>
                    {count(queue.failed)}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        </Card>
        <Card title="Failed passes" aside="The job’s timer retries each with backoff">
          {failedPasses.length === 0 ? (
            <Empty title="No pass has failed" />
          ) : (
            <ol class="entries">{failedPasses.map(failedPassEntry)}</ol>
          )}
        </Card>
      </div>
    </>
  );
}

function failedPassEntry({ key, shard, cause, error, at }: FailedPass): JSX.Element {
  const [namespace, name] = key?.split('/') ?? [];
  return (
    <li data-tone="error">
      <div>
        {namespace && name ? <a href={jobPath(namespace, name)}>{key}</a> : <b>Shard {formatShard(shard)}</b>}
        <code>{cause}</code>
        <Age since={at} suffix=" ago" />
      </div>
      <p>{error}</p>
    </li>
  );
}

function Sparkline({ values }: { values: number[] }): JSX.Element {
  const peak = Math.max(1, ...values);
  const points = values.map(
    (value, index) => `${(100 * index) / Math.max(values.length - 1, 1)},${23 - (22 * value) / peak}`,
  );
  return (
    <svg class="sparkline" viewBox="0 0 100 24" aria-hidden="true">
      <polyline points={points.join(' ')} />
    </svg>
  );
}
