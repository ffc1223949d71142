// Plays the user and the kubelet for one job. Every write is repeated until the API server takes it.
import { setTimeout as sleep } from 'node:timers/promises';
import { type AdminApi, AdminApiError, tfjob, type TFJobOptions } from '../kit/real/harness.js';
import type { JobRecord, PodRecord } from './job-record.js';

const RETRY_MS = 100;
const RUN_MS = 400;

export class JobDriver {
  constructor(
    private readonly api: AdminApi,
    private readonly namespace: string,
    readonly record: JobRecord,
    private readonly signal: AbortSignal,
  ) {}

  create(options: TFJobOptions): Promise<void> {
    const job = tfjob(this.namespace, this.record.name, options);
    // Else it could finish and expire unseen, while our own watch recovers from an outage.
    if (options.runPolicy?.ttlSecondsAfterFinished !== undefined) job.metadata.finalizers = ['tfjob-operator/chaos'];
    return this.#insist('its creation', () => this.api.create(job), [409]);
  }

  removeFinalizer(): Promise<void> {
    const patch = { metadata: { finalizers: null } };
    return this.#insist('an edit', () => this.api.patch('tfjobs', this.namespace, this.record.name, patch), [404]);
  }

  suspend(suspend: boolean): Promise<void> {
    const patch = { spec: { runPolicy: { suspend } } };
    return this.#insist('an edit', () => this.api.patch('tfjobs', this.namespace, this.record.name, patch));
  }

  async deleteJob(): Promise<void> {
    // Else it could come and go while our own watch recovers from an outage, and we would wait for its end for ever.
    await this.record.until('a status', () => this.record.status);
    await this.#insist('its deletion', () => this.api.delete('tfjobs', this.namespace, this.record.name));
  }

  deletePod({ name, uid }: PodRecord): Promise<void> {
    const options = { preconditions: { uid } };
    return this.#insist('a deletion', () => this.api.delete('pods', this.namespace, name, options), [409]);
  }

  /** Waits for the replica's next pod, counted from 1, and lets it run for a moment. */
  async run(replica: string, attempt = 1): Promise<PodRecord> {
    const pod = await this.record.until(`pod ${attempt} of ${replica}`, () => this.record.podsOf(replica)[attempt - 1]);
    await this.#report(pod, 'Running', { running: { startedAt: new Date().toISOString() } });
    await sleep(RUN_MS);
    return pod;
  }

  exit(pod: PodRecord, exitCode: number): Promise<void> {
    const terminated = { exitCode, finishedAt: new Date().toISOString() };
    return this.#report(pod, exitCode === 0 ? 'Succeeded' : 'Failed', { terminated });
  }

  #report({ name, uid }: PodRecord, phase: string, state: object): Promise<void> {
    const container = {
      name: 'tensorflow',
      image: 'tensorflow',
      imageID: '',
      ready: phase === 'Running',
      restartCount: 0,
    };
    const patch = { metadata: { uid }, status: { phase, containerStatuses: [{ ...container, state }] } };
    // The pod may be gone, or be another by now.
    return this.#insist(
      'a report',
      () => this.api.patch('pods', this.namespace, `${name}/status`, patch),
      [404, 409, 422],
    );
  }

  async #insist(what: string, write: () => Promise<unknown>, acceptable: number[] = []): Promise<void> {
    for (;;) {
      try {
        await write();
        return;
      } catch (error) {
        if (error instanceof AdminApiError && acceptable.includes(error.status)) return;
        this.record.awaiting = `the API server to take ${what} (${String(error)})`;
        await sleep(RETRY_MS, undefined, { signal: this.signal });
      }
    }
  }
}
