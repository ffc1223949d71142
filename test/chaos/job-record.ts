import type { V1Pod } from '@kubernetes/client-node';
import type { TFJobObject } from '../kit/real/harness.js';

export type Verdict = 'Succeeded' | 'Failed';

export interface PodRecord {
  readonly name: string;
  readonly uid: string;
  /** On `performance.now()`. */
  readonly seenAt: number;
  gone: boolean;
}

/** All that the API server's watches have said of one job. */
export class JobRecord {
  /** As last seen, also after its deletion. */
  status: TFJobObject['status'];
  /** Wall time. */
  deletedAt: number | undefined;
  /** Each different answer that the job has given since its first verdict. More than one is a violation. */
  readonly verdicts: string[] = [];
  /** Every pod that it ever had, oldest first. */
  readonly pods: PodRecord[] = [];
  /** What its script is waiting for. */
  awaiting: string | undefined;
  #wake: (() => void) | undefined;

  constructor(readonly name: string) {}

  podsOf(replica: string): PodRecord[] {
    return this.pods.filter((pod) => pod.name === `${this.name}-${replica}`);
  }

  sawJob({ metadata, status }: TFJobObject): void {
    if (metadata.deletionTimestamp) this.deletedAt ??= Date.now();
    this.status = status;
    const verdict = (status?.conditions ?? [])
      .filter((condition) => condition.status === 'True' && ['Succeeded', 'Failed'].includes(condition.type))
      .map((condition) => condition.type)
      .join(' and ');
    if (verdict !== (this.verdicts.at(-1) ?? '')) this.verdicts.push(verdict);
    this.#wake?.();
  }

  sawJobGone(): void {
    this.deletedAt ??= Date.now();
    this.#wake?.();
  }

  sawPod({ metadata: { name = '', uid = '' } = {} }: V1Pod): PodRecord {
    let pod = this.pods.find((known) => known.uid === uid);
    if (pod === undefined) this.pods.push((pod = { name, uid, seenAt: performance.now(), gone: false }));
    this.#wake?.();
    return pod;
  }

  sawPodGone(pod: PodRecord): void {
    pod.gone = true;
    this.#wake?.();
  }

  /** For the job's one script. */
  async until<T>(what: string, check: () => T | undefined | false): Promise<T> {
    this.awaiting = what;
    for (;;) {
      const value = check();
      if (value !== undefined && value !== false) {
        this.awaiting = undefined;
        return value;
      }
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }
}
