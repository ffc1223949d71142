import { jobKey, type JobName } from '../../machines/job/model/names.js';
import { sentence } from '../../machines/job/model/text.js';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { diagnoseDeleted } from '../report/deleted-diagnosis.js';
import type { Diagnosis } from '../report/diagnosis.js';
import { readDiagnosis } from '../report/read-diagnosis.js';
import { timelineOf } from '../report/timeline.js';
import type { DeletedJob } from './deleted-jobs.js';
import type { History } from './history.js';
import { HttpError } from './http-error.js';
import { LATEST, type JobPage } from './job-api.js';
import type { JobIndex } from './job-index.js';
import type { DashboardOptions } from './options.js';
import { readPassFailure } from './pass-failure.js';
import { withinRedisDeadline } from './redis-deadline.js';
import { SharedReads } from './shared-reads.js';

const READ_TIMEOUT_MS = 15_000;

type Sources = Pick<DashboardOptions, 'client' | 'queues' | 'namespace'> & { history: History; index: JobIndex };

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

  /** With a UID, or `LATEST`, the job may be a deleted one. */
  read(name: JobName, uid: string | undefined): Promise<JobPage> {
    return this.#reads.get(JSON.stringify([jobKey(name), uid]), () => this.#readAfresh(name, uid));
  }

  async #readAfresh(name: JobName, uid: string | undefined): Promise<JobPage> {
    const { namespace: watched, index } = this.#sources;
    if (watched && name.namespace !== watched)
      throw new HttpError(404, `This operator watches only the namespace ${watched}.`);

    const exactUid = uid === LATEST ? undefined : uid;
    const live = await this.#readLive(name);
    if (live && live.uid === (exactUid ?? live.uid)) return this.#livePage(live);

    const deleted = uid === undefined ? undefined : await this.#readDeleted(name, exactUid);
    // Until our watch has shown the latest deletion, the last one on record is an earlier job's.
    if (deleted && (exactUid || !index.find(name))) return this.#deletedPage(deleted, live);
    const what = `${DEFAULT_KIND.name} ${name.name}${exactUid ? ' with that UID' : ''}`;
    throw new HttpError(404, `There is no ${what} in the namespace ${name.namespace}. It may have been deleted.`);
  }

  async #livePage(job: Diagnosis): Promise<JobPage> {
    const [page, passFailure, earlier] = await Promise.all([
      this.#withHistory(job),
      readPassFailure(this.#sources.queues, job),
      this.#readDeleted(job, undefined),
    ]);
    const earlierUid = earlier?.job.metadata.uid;
    return {
      ...page,
      // The diagnosis can only guess why a job's status lags.
      ...(passFailure &&
        job.behind && { sentence: sentence(`The operator cannot go on with the job: ${passFailure.error}`) }),
      passFailure,
      earlierUid: earlierUid === job.uid ? undefined : earlierUid,
    };
  }

  async #deletedPage({ job, deletedAt }: DeletedJob, successor: Diagnosis | undefined): Promise<JobPage> {
    const page = await this.#withHistory(diagnoseDeleted(job, DEFAULT_KIND, deletedAt));
    return { ...page, deletedAt, laterUid: successor?.uid };
  }

  async #withHistory(job: Diagnosis): Promise<JobPage> {
    const { queues, history } = this.#sources;
    const steps = await withinRedisDeadline(queues.client, () => history.read(job.uid)).catch(() => []);
    return { ...job, shard: shardOf(jobKey(job)), timeline: timelineOf(steps, job.conditions) };
  }

  #readLive({ namespace, name }: JobName): Promise<Diagnosis | undefined> {
    const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
    return readDiagnosis(this.#sources.client, DEFAULT_KIND, namespace, name, signal).catch((cause: Error) => {
      throw new HttpError(502, `The job could not be read from the API server: ${cause.message}.`, { cause });
    });
  }

  #readDeleted(name: JobName, uid: string | undefined): Promise<DeletedJob | undefined> {
    const { queues, history } = this.#sources;
    return withinRedisDeadline(queues.client, () => history.readDeleted(name, uid)).catch(() => undefined);
  }
}
