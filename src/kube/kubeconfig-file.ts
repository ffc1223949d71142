// One kubeconfig file, read by client-node, and mended where that library reads it otherwise than kubectl does.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { KubeConfig } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import { UsageError } from '../usage-error.js';
import type { ClusterEntry, UserEntry } from './cluster-access.js';

export type EntryKind = 'context' | 'cluster' | 'user';

interface WrittenUser {
  tokenFile?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[] | null>;
}

const NON_TEXT_FIELDS =
  /^(insecure-skip-tls-verify|disable-compression|as-groups|as-user-extra|exec|auth-provider|extensions)$/;

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

export class KubeconfigFile {
  /** Lacks the entries that client-node cannot use: one that is not chosen must not stop the others. */
  readonly config = new KubeConfig();
  readonly #path: string;
  readonly #text: string;
  readonly #content: Record<string, unknown>;

  constructor(path: string) {
    this.#path = path;
    this.#text = read(path);
    this.#content = parse(path, this.#text, 'failsafe');
    this.config.loadFromString(JSON.stringify(this.#content), { onInvalidEntry: 'filter' });
  }

  /** Throws if the entry is there and a field of it is not text, which client-node would pass on unchecked. */
  defines(kind: EntryKind, name: string): boolean {
    const entry = this.#asWritten(kind, name);
    for (const [field, value] of Object.entries(entry ?? {})) {
      if (value === null || typeof value === 'string' || NON_TEXT_FIELDS.test(field)) continue;
      throw new UsageError(
        `kubeconfig ${this.#path}: ${field} of ${kind} "${name}" must be text; check its indentation`,
      );
    }
    return entry !== undefined;
  }

  /** client-node drops `disable-compression` and `extensions`. */
  cluster(name: string): ClusterEntry {
    const cluster = this.config.getCluster(name);
    const written = this.#asWritten('cluster', name);
    // A plugin's settings are the one place where a number must stay a number.
    const typed = written?.extensions ? entryOf(parse(this.#path, this.#text, 'core'), 'cluster', name) : undefined;
    return {
      ...cluster,
      caFile: this.#absolute(cluster?.caFile),
      disableCompression: written?.['disable-compression'] === true,
      execConfig: named(typed?.extensions, EXEC_EXTENSION)?.extension,
    };
  }

  /** client-node drops `tokenFile` and most of `as-*`, and looks for a plugin in the working directory. */
  user(name: string): UserEntry {
    const user: UserEntry | null = this.config.getUser(name);
    if (!user) throw new UsageError(`kubeconfig ${this.#path}: cannot read the token-file of user "${name}"`);
    const written: WrittenUser = this.#asWritten('user', name) ?? {};
    const { exec } = user;
    return {
      ...user,
      certFile: this.#absolute(user.certFile),
      keyFile: this.#absolute(user.keyFile),
      tokenFile: this.#absolute(written.tokenFile),
      impersonateUid: written['as-uid'],
      impersonateGroups: written['as-groups'],
      impersonateExtra: written['as-user-extra'],
      exec:
        typeof exec?.command === 'string' && exec.command.includes('/')
          ? { ...exec, command: this.#absolute(exec.command) }
          : exec,
    };
  }

  #absolute(path: string | undefined): string | undefined {
    return path ? resolve(dirname(this.#path), path) : undefined;
  }

  #asWritten(kind: EntryKind, name: string): Record<string, unknown> | undefined {
    return entryOf(this.#content, kind, name);
  }
}

function entryOf(content: Record<string, unknown>, kind: EntryKind, name: string): Record<string, unknown> | undefined {
  const item = named(content[`${kind}s`], name);
  return item && (isRecord(item[kind]) ? item[kind] : {});
}

function named(list: unknown, name: string): Record<string, unknown> | undefined {
  return (Array.isArray(list) ? list : []).filter(isRecord).find((item) => String(item.name) === name);
}

/** Windows PowerShell's `>` writes UTF-16. */
function read(path: string): string {
  try {
    return legacyHookDecode(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`cannot read kubeconfig ${path} (${code}): check --kubeconfig or KUBECONFIG`);
  }
}

/** client-node's own parser takes the token 0123 for the number 123, and its errors quote lines that may hold secrets. */
function parse(path: string, text: string, schema: 'failsafe' | 'core'): Record<string, unknown> {
  const [document] = parseAllDocuments(text, { schema, customTags: ['null', 'bool'], merge: true });
  const [fault] = document?.errors ?? [];
  if (fault) {
    const line = fault.linePos?.[0].line ?? 1;
    throw new UsageError(`kubeconfig ${path} is not valid YAML (${fault.code}): correct line ${line}`);
  }
  let content: unknown;
  try {
    // Through JSON, which refuses an alias that holds itself.
    content = JSON.parse(JSON.stringify(document?.toJS() ?? {}));
  } catch {
    throw new UsageError(`kubeconfig ${path} is not valid YAML (BAD_ALIAS): quote any value that starts with *`);
  }
  if (!isRecord(content)) {
    throw new UsageError(`${path} is not a kubeconfig: expected a file with clusters, users and contexts`);
  }
  return content;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
