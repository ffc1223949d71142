// Watches the jobs and their pods directly, past every proxy, and keeps a record for each job.
import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import type { KubeClient } from '../../src/kube/client.js';
import { ListWatch } from '../../src/kube/list-watch.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { pathOf, type TFJobObject } from '../kit/real/harness.js';
import { JobRecord } from './job-record.js';

export class Recorder {
  readonly #records = new Map<string, JobRecord>();

  recordOf(job: string): JobRecord {
    const record = this.#records.get(job) ?? new JobRecord(job);
    this.#records.set(job, record);
    return record;
  }

  async start(client: KubeClient, namespace: string, signal: AbortSignal): Promise<void> {
    await follow<TFJobObject>(client, pathOf('tfjobs', namespace), signal, (job) => {
      const record = this.recordOf(job.metadata.name);
      record.sawJob(job);
      return () => record.sawJobGone();
    });
    await follow<V1Pod>(client, pathOf('pods', namespace), signal, (pod) => {
      const record = this.recordOf(pod.metadata?.labels?.['training.kubeflow.org/job-name'] ?? '');
      const seen = record.sawPod(pod);
      return () => record.sawPodGone(seen);
    });
  }
}

/** `see` gets each version of each object, and returns what to call when that object is gone. */
function follow<T extends { metadata?: V1ObjectMeta }>(
  client: KubeClient,
  path: string,
  signal: AbortSignal,
  see: (object: T) => () => void,
): Promise<void> {
  const live = new Map<string | undefined, () => void>();
  const forget = (uid: string | undefined): void => {
    live.get(uid)?.();
    live.delete(uid);
  };
  return new ListWatch<T>({
    client,
    path,
    signal,
    logger: createLogger({ level: 'error' }),
    handler: {
      beginList() {
        const unlisted = new Set(live.keys());
        return {
          add(object) {
            unlisted.delete(object.metadata?.uid);
            live.set(object.metadata?.uid, see(object));
          },
          commit: () => unlisted.forEach(forget),
        };
      },
      change(type, object) {
        live.set(object.metadata?.uid, see(object));
        if (type === 'DELETED') forget(object.metadata?.uid);
      },
    },
  }).sync();
}
