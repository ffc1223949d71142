import type { JSX } from 'preact';
import charts from 'virtual:charts';
import { OWN_PREFIX } from '../../../machines/job/model/names.js';
import { formatTime } from '../../../machines/job/model/time.js';
import { formatDuration } from '../../report/durations.js';
import { TIMER_LABELS } from '../../report/labels.js';
import type { JobPage } from '../job-api.js';
import { JobTimeline } from './job-timeline.js';
import { useLive } from './live.js';
import { Age, Badge, Card, Loaded, Notice, formatShard } from './parts.js';
import { Replicas } from './replicas.js';
import { useTitle } from './router.js';
import { StateChart } from './state-chart.js';

export function JobView({ path }: { path: string }): JSX.Element {
  const live = useLive<JobPage>(`/api${path}`);
  useTitle(live.data ? `${live.data.name} · ${live.data.state}` : 'Job');
  return (
    <Loaded live={live}>
      {(job) => (
        <>
          <Heading job={job} />
          <Verdict job={job} />
          {job.problems
            .filter((problem) => !job.sentence.includes(problem))
            .map((problem) => (
              <Notice key={problem} tone="warning">
                {problem}
              </Notice>
            ))}
          <Card title="State chart" aside="The current state is lit, and the path taken is marked">
            <StateChart
              label="The job’s state chart"
              drawing={charts.tfjob}
              current={[`${job.state}.${job.substate}`]}
              moves={job.timeline.steps}
            />
          </Card>
          <div class="columns">
            <div class="stack">
              <Replicas replicas={job.replicaDetails} />
              <Options job={job} />
            </div>
            <JobTimeline timeline={job.timeline} />
          </div>
        </>
      )}
    </Loaded>
  );
}

function Heading({ job }: { job: JobPage }): JSX.Element {
  const { namespace, startedAt, completedAt, backoffLimit } = job;
  const facts = {
    Age: <Age since={job.createdAt} />,
    [completedAt === undefined ? 'This run' : 'Ran for']:
      startedAt === undefined ? '–' : formatDuration((completedAt ?? Date.now()) - startedAt),
    Retries: `${job.retries}${backoffLimit === undefined ? '' : ` of ${backoffLimit}`}`,
    Shard: formatShard(job.shard),
  };
  return (
    <div class="heading">
      <div class="title">
        <h1>
          <a href={`/?${new URLSearchParams({ namespace })}`}>{namespace}</a>
          <span> / </span>
          {job.name}
        </h1>
        <Badge tone={job.state} />
      </div>
      <dl class="facts">
        {Object.entries(facts).map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

function Verdict({ job: { state, substate, reason, sentence, nextTimer } }: { job: JobPage }): JSX.Element {
  const dueInMs = (nextTimer?.at ?? 0) - Date.now();
  const heldUp = substate === 'blocked' || reason === 'InvalidSpec';
  return (
    <div class="card diagnosis" data-tone={heldUp && state !== 'Failed' ? 'warning' : state}>
      <div role="status">
        <small>{reason}</small>
        <p>{sentence}</p>
      </div>
      {nextTimer && (
        <div class="timer" title={formatTime(nextTimer.at)}>
          <small>{TIMER_LABELS[nextTimer.purpose]}</small>
          <p>{dueInMs >= 1000 ? `in ${formatDuration(dueInMs)}` : 'due now'}</p>
        </div>
      )}
    </div>
  );
}

function Options({ job }: { job: JobPage }): JSX.Element | null {
  if (job.optionEffects.length === 0) return null;
  return (
    <Card title="Options" aside={`Annotations under ${OWN_PREFIX}`}>
      <table class="compact options">
        <tbody>
          {job.optionEffects.map(({ name, value, inForce, text }) => (
            <tr key={name}>
              <td>
                <code>
                  {name}: <b>{value}</b>
                </code>
              </td>
              <td class={inForce ? 'muted' : 'toned'} data-tone="warning">
                {text}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}
