import { jobKey } from '../../machines/job/model/names.js';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { readDiagnosis } from '../report/read-diagnosis.js';
import { timelineOf } from '../report/timeline.js';
import type { JobPage } from './job-api.js';
import type { History } from './history.js';
import { HttpError } from './http-error.js';
import type { DashboardOptions } from './options.js';
import { withinRedisDeadline } from './redis-deadline.js';
import { SharedReads } from './shared-reads.js';

const READ_TIMEOUT_MS = 15_000;

type Sources = Pick<DashboardOptions, 'client' | 'queues' | 'namespace'> & { history: History };

/** Reads each job that someone is looking at, at a pace that does not depend on how many are looking. */
export class JobPages {
  readonly #sources: Sources;
  // Resting four times as long as a read took keeps a wide job's page from taking more than a fifth of the time.
  readonly #reads = new SharedReads<JobPage>({
    keepMs: (tookMs) => Math.max(900, 4 * tookMs),
    maxInFlight: 4,
    maxEntries: 64,
  });

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  read(namespace: string, name: string): Promise<JobPage> {
    return this.#reads.get(jobKey({ namespace, name }), () => this.#readAfresh(namespace, name));
  }

  async #readAfresh(namespace: string, name: string): Promise<JobPage> {
    const { client, queues, history, namespace: watched } = this.#sources;
    if (watched && namespace !== watched)
      throw new HttpError(404, `This operator watches only the namespace ${watched}.`);

    const diagnosis = await readDiagnosis(
      client,
      DEFAULT_KIND,
      namespace,
      name,
      AbortSignal.timeout(READ_TIMEOUT_MS),
    ).catch((cause: Error) => {
      throw new HttpError(502, `The job could not be read from the API server: ${cause.message}.`, { cause });
    });
    if (!diagnosis)
      throw new HttpError(404, `There is no TFJob ${name} in the namespace ${namespace}. It may have been deleted.`);

    const steps = await withinRedisDeadline(queues.client, () => history.read(diagnosis.uid)).catch(() => []);
    return { ...diagnosis, shard: shardOf(jobKey(diagnosis)), timeline: timelineOf(steps, diagnosis.conditions) };
  }
}
