// Where the API server is, and who we are to it.
import type { Cluster, User } from '@kubernetes/client-node';

export interface UserEntry extends Partial<User> {
  tokenFile?: string;
  impersonateUid?: string;
  impersonateGroups?: string[];
  exec?: {
    apiVersion?: string;
    command?: string;
    args?: string[];
    env?: { name: string; value: string }[] | null;
    installHint?: string;
    provideClusterInfo?: boolean;
  };
  authProvider?: { name?: string; config?: Record<string, string> };
}

export interface ClusterAccess {
  /** Where this came from, for messages. */
  origin: string;
  server: URL;
  proxy: URL | undefined;
  /** Paths are absolute, here and in `user`. */
  cluster: Partial<Cluster>;
  user: UserEntry;
  namespace: string | undefined;
}
