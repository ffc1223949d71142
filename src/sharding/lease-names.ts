import { createHash, randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { UsageError } from '../usage-error.js';

const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const MAX_NAME_LENGTH = 253;
/** Leaves room in a name for the digest, the process's id and its generation. */
const MAX_STEM_LENGTH = 200;

export interface ProcessIdentity {
  /** For people: in a pod, its name. */
  readonly host: string;
  /** Lower-case letters and digits that no other process has had. */
  readonly id: string;
}

export function newProcessIdentity(): ProcessIdentity {
  return { host: hostname(), id: randomBytes(5).toString('hex') };
}

/** Leases are told apart by name alone, since a label can be edited away while its Lease still guards a shard. */
export class LeaseNames {
  /** The election id itself, as in client-go, so that an operator that elects under the same id excludes this one. */
  readonly leader: string;
  readonly #instancePrefix: string;

  constructor(electionId: string) {
    if (electionId.length > MAX_NAME_LENGTH || !DNS_SUBDOMAIN.test(electionId)) {
      throw new UsageError(
        `--leader-election-id ${JSON.stringify(electionId)} cannot name a Lease: use at most ${MAX_NAME_LENGTH} ` +
          'lower-case letters, digits, "-" and ".", with a letter or digit at each end',
      );
    }
    this.leader = electionId;
    // The digest keeps apart two ids of which one begins with the other.
    const digest = createHash('sha256').update(electionId).digest('hex').slice(0, 6);
    this.#instancePrefix = `${electionId.slice(0, MAX_STEM_LENGTH).replace(/\.$/, '')}-${digest}-`;
  }

  stemFor(identity: ProcessIdentity): string {
    return this.#instancePrefix + identity.id;
  }

  isInstance(name: string): boolean {
    return name.startsWith(this.#instancePrefix);
  }
}
