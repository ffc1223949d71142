import type { InstanceRecord } from '../../machines/sharding/roster.js';
import { instanceLease, readInstance, type Tenure } from './lease-format.js';
import type { Lease, LeaseStore } from './lease-store.js';

/**
 * Writes one instance's Lease, one write at a time, each a compare-and-swap on the last. So a write that succeeds
 * proves that no eviction came before it, and a write that was given up on cannot land after a later one.
 */
export class OwnLease {
  readonly name: string;
  readonly #store: LeaseStore;
  #stored: Lease | undefined;
  /** After a failure the stored version is unknown. Reading first also lets a Lease expire whose holder hears no replies. */
  #inDoubt = false;
  #sequence = 0;

  constructor(store: LeaseStore, name: string) {
    this.#store = store;
    this.name = name;
  }

  /** Resolves false if the Lease has been taken away, and rejects if that cannot be told. A released Lease is deleted. */
  async write(record: InstanceRecord, tenure: Tenure): Promise<boolean> {
    if (this.#inDoubt && !(await this.#readBack())) return false;
    const sequence = ++this.#sequence;
    const lease = instanceLease(this.#stored ?? { metadata: { name: this.name } }, tenure, record, sequence);
    let failure: unknown;
    let written: Lease | undefined;
    try {
      written = await (this.#stored ? this.#store.update(lease) : this.#store.create(lease));
    } catch (error) {
      failure = error;
    }
    if (written === undefined) {
      this.#inDoubt = true;
      if (!(await this.#readBack())) return false;
      // The write may have landed although its reply was lost.
      if (this.#stored === undefined || readInstance(this.#stored, 0).sequence !== sequence) {
        throw failure ?? new Error(`somebody else changed the Lease ${this.name}`);
      }
      written = this.#stored;
    }
    this.#stored = written;
    if (record.standing === 'released') await this.#store.delete(written);
    return true;
  }

  /** Resolves whether the Lease is still this instance's to write. */
  async #readBack(): Promise<boolean> {
    const found = await this.#store.get(this.name);
    if (this.#stored !== undefined && found?.metadata.uid !== this.#stored.metadata.uid) return false;
    if (found !== undefined && readInstance(found, 0).standing === 'released') {
      await this.#store.delete(found);
      return false;
    }
    this.#stored = found;
    this.#inDoubt = false;
    return true;
  }
}
