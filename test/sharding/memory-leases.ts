import type { Lease, LeaseListener } from '../../src/sharding/lease-store.js';

/** The API server's rules for Leases. leases.test.ts checks the same ones against the real server. */
export class MemoryLeases {
  readonly stored = new Map<string, Lease>();
  readonly watchers = new Set<LeaseListener['changed']>();
  #version = 0;

  create(lease: Lease) {
    if (this.stored.has(lease.metadata.name)) return undefined;
    return this.#store('ADDED', { ...lease, metadata: { ...lease.metadata, uid: `uid-${this.#version}` } });
  }

  update(lease: Lease) {
    if (!this.#isCurrent(lease)) return undefined;
    const unchanged = JSON.stringify(lease) === JSON.stringify(this.stored.get(lease.metadata.name));
    return unchanged ? lease : this.#store('MODIFIED', lease);
  }

  delete(lease: Lease) {
    if (!this.#isCurrent(lease)) return;
    this.stored.delete(lease.metadata.name);
    for (const watcher of this.watchers) watcher('DELETED', lease);
  }

  #isCurrent({ metadata }: Lease) {
    const stored = this.stored.get(metadata.name)?.metadata;
    return stored !== undefined && stored.uid === metadata.uid && stored.resourceVersion === metadata.resourceVersion;
  }

  #store(type: 'ADDED' | 'MODIFIED', given: Lease) {
    const lease = { ...given, metadata: { ...given.metadata, resourceVersion: String(++this.#version) } };
    this.stored.set(lease.metadata.name, lease);
    for (const watcher of this.watchers) watcher(type, lease);
    return lease;
  }
}
