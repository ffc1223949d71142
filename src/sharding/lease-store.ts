export interface Lease {
  apiVersion?: string;
  kind?: string;
  metadata: {
    name: string;
    uid?: string;
    resourceVersion?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface LeaseListener {
  /** All Leases as they stood at one moment. Comes first, and again whenever changes may have been missed. */
  listed(leases: readonly Lease[]): void;
  /** Every change after that list, in the order in which they were stored. */
  changed(type: 'ADDED' | 'MODIFIED' | 'DELETED', lease: Lease): void;
}

/** The Leases of one namespace. Every call settles in bounded time; one that rejects may still take effect. */
export interface LeaseStore {
  get(name: string): Promise<Lease | undefined>;
  /** Undefined if the name is taken. */
  create(lease: Lease): Promise<Lease | undefined>;
  /** Undefined unless a Lease with this UID and resourceVersion is stored. */
  update(lease: Lease): Promise<Lease | undefined>;
  /** Does nothing unless a Lease with this UID and resourceVersion is stored. */
  delete(lease: Lease): Promise<void>;
  /** Returns a function that ends the watch. A watch may go silent; the caller then starts another. */
  watch(listener: LeaseListener): () => void;
}
