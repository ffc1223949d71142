import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { JOB_STATES, isFinished } from '../../../machines/job/model/state.js';
import { JOB_SORTS, type JobList, type JobRow, type JobSort } from '../job-api.js';
import { useLive } from './live.js';
import { Age, Badge, Empty, Loaded, formatCount, formatShard } from './parts.js';
import { jobPath, navigate, useTitle } from './router.js';

const PAGE_SIZE = 50;
const SORT_LABELS: Record<JobSort, string> = {
  newest: 'Newest first',
  oldest: 'Oldest first',
  name: 'By name',
  retries: 'Most retries',
};

export function JobsView({ query }: { query: URLSearchParams }): JSX.Element {
  const live = useLive<JobList>(
    `/api/jobs?${new URLSearchParams({ ...Object.fromEntries(query), limit: String(PAGE_SIZE) })}`,
  );
  const search = useRef<HTMLInputElement>(null);
  useTitle('Jobs');
  useEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.target === search.current) return;
      event.preventDefault();
      search.current?.focus();
    };
    addEventListener('keydown', focusSearch);
    return () => removeEventListener('keydown', focusSearch);
  }, []);

  /** Any change but of the page itself returns to the first page. */
  function urlWith(name: string, value: string): string {
    const next = new URLSearchParams(query);
    next.delete('offset');
    if (value) next.set(name, value);
    else next.delete(name);
    return next.size > 0 ? `/?${next}` : '/';
  }

  const namespace = query.get('namespace') ?? '';
  const namespaces = [...new Set([...(live.data?.namespaces ?? []), namespace])].filter(Boolean);
  const offset = Number(query.get('offset'));
  return (
    <>
      <div class="heading">
        <h1>Jobs</h1>
        <div class="filters" role="search">
          <input
            ref={search}
            type="search"
            aria-label="Search jobs"
            aria-keyshortcuts="/"
            placeholder="Search names and reasons ( / )"
            value={query.get('q') ?? ''}
            onInput={(event) => navigate(urlWith('q', event.currentTarget.value), { replace: true })}
          />
          <select
            aria-label="Namespace"
            value={namespace}
            onChange={(event) => navigate(urlWith('namespace', event.currentTarget.value))}
          >
            <option value="">All namespaces</option>
            {namespaces.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
          <select
            aria-label="Order"
            value={query.get('sort') ?? 'newest'}
            onChange={(event) => navigate(urlWith('sort', event.currentTarget.value))}
          >
            {JOB_SORTS.map((sort) => (
              <option key={sort} value={sort}>
                {SORT_LABELS[sort]}
              </option>
            ))}
          </select>
        </div>
      </div>
      <Loaded live={live}>
        {({ jobs, total, states, namespaces: known }) => (
          <>
            <nav class="figures" aria-label="Filter by state">
              <a class="figure" href={urlWith('state', '')} aria-current={!query.get('state')}>
                <span>All</span>
                <strong>{formatCount(Object.values(states).reduce((sum, count) => sum + count, 0))}</strong>
              </a>
              {JOB_STATES.map((state) => (
                <a
                  key={state}
                  class="figure"
                  data-tone={state}
                  href={urlWith('state', state)}
                  aria-current={query.get('state') === state}
                >
                  <span class="dotted">{state}</span>
                  <strong class={states[state] === 0 ? 'muted' : undefined}>{formatCount(states[state])}</strong>
                </a>
              ))}
            </nav>
            <div class="card">
              {jobs.length > 0 ? (
                <JobTable jobs={jobs} />
              ) : known.length > 0 ? (
                <Empty title="No job matches">
                  <a href="/">Clear the filters</a>
                </Empty>
              ) : (
                <Empty title="No TFJobs yet">
                  A job appears here as soon as it is submitted to a namespace that you may read.
                </Empty>
              )}
              {jobs.length > 0 && total > PAGE_SIZE && (
                <nav class="pages" aria-label="Pages">
                  <span class="muted">
                    {formatCount(offset + 1)}–{formatCount(offset + jobs.length)} of {formatCount(total)}
                  </span>
                  {offset > 0 && (
                    <a class="button" href={urlWith('offset', offset > PAGE_SIZE ? String(offset - PAGE_SIZE) : '')}>
                      Previous
                    </a>
                  )}
                  {offset + PAGE_SIZE < total && (
                    <a class="button" href={urlWith('offset', String(offset + PAGE_SIZE))}>
                      Next
                    </a>
                  )}
                </nav>
              )}
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

/** Waits that end by themselves. Any other reason of an unfinished job may need someone to act. */
const ORDINARY_WAIT = /^(PodsPending|RetryDelay|Suspended|WaitingFor\w+)$/;

function needsAttention({ state, reason }: JobRow): boolean {
  return !isFinished(state) && reason !== undefined && !ORDINARY_WAIT.test(reason);
}

function JobTable({ jobs }: { jobs: JobRow[] }): JSX.Element {
  return (
    <div class="scroll">
      <table class="jobs">
        <thead>
          <tr>
            <th>Job</th>
            <th>State</th>
            <th>Reason</th>
            <th>Replicas</th>
            <th class="number">Retries</th>
            <th class="number">Age</th>
            <th class="number">Shard</th>
          </tr>
        </thead>
        <tbody>
          {jobs.map((job) => (
            <tr key={`${job.namespace}/${job.name}`}>
              <td class="clipped" title={`${job.namespace}/${job.name}`}>
                <a href={jobPath(job.namespace, job.name)}>{job.name}</a>
                <small>{job.namespace}</small>
              </td>
              <td>
                <Badge tone={job.state} />
              </td>
              <td class="clipped" title={job.message}>
                <span class={needsAttention(job) ? 'toned' : undefined} data-tone="warning">
                  {job.managedBy ? `Managed by ${job.managedBy}` : job.reason}
                </span>
                <small>{job.message}</small>
              </td>
              <td>
                <ReplicaBar {...job.replicas} />
              </td>
              <td class={job.retries > 0 ? 'number' : 'number muted'}>{job.retries}</td>
              <td class="number">
                <Age since={job.createdAt} />
              </td>
              <td class="number muted">{formatShard(job.shard)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function ReplicaBar({ wanted, active, succeeded, failed }: JobRow['replicas']): JSX.Element {
  const share = (count: number): JSX.CSSProperties => ({ width: `${(100 * count) / Math.max(wanted, 1)}%` });
  const description = `${active} active, ${succeeded} succeeded and ${failed} failed of ${wanted}`;
  return (
    <div class="meter" role="img" aria-label={description} title={description}>
      <div>
        <i data-tone="Succeeded" style={share(succeeded)} />
        <i data-tone="Running" style={share(active)} />
        <i data-tone="Failed" style={share(failed)} />
      </div>
      {active + succeeded}/{wanted}
    </div>
  );
}
