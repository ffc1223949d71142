// Where the API server is, and who we are to it.
import type { Cluster, User } from '@kubernetes/client-node';

export interface ClusterEntry extends Partial<Cluster> {
  disableCompression?: boolean;
  /** What the cluster's entry holds for an exec plugin. */
  execConfig?: unknown;
}

export interface UserEntry extends Partial<User> {
  tokenFile?: string;
  impersonateUid?: string;
  impersonateGroups?: string[];
  impersonateExtra?: Record<string, string[] | null>;
  exec?: ExecEntry;
  authProvider?: AuthProviderEntry;
}

export interface ExecEntry {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
}

export interface AuthProviderEntry {
  name?: string;
  config?: Record<string, string>;
}

export interface ClusterProxy {
  url: URL;
  /** The field or variable that names it, for messages. */
  setting: string;
}

export interface ClusterAccess {
  /** Where this came from, for messages. */
  origin: string;
  server: URL;
  proxy: ClusterProxy | undefined;
  /** Paths are absolute, here and in `user`. */
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string | undefined;
  /** Reads hundreds of files. */
  systemAuthorities(): string[];
}
