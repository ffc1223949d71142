// Reads a Redis URL. No message here quotes the URL or any part of it: a slip in a password moves it anywhere.
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { inspect } from 'node:util';
import type { RedisOptions } from 'ioredis';
import { UsageError } from '../usage-error.js';
import { withAdvice } from './refusals.js';

const FORMS = 'write redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB] or redis[s]+sentinel://HOST[:PORT],.../MASTER[/DB]';
const URL_PARTS = /^(?:redis|valkey)(s?)(\+sentinel)?:\/\/(?:(.*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/i;

/** Each URL parameter, and the variable that stands in for it. */
const PARAMETERS = {
  ca: 'REDIS_CA_FILE',
  cert: 'REDIS_CERT_FILE',
  key: 'REDIS_KEY_FILE',
  servername: 'REDIS_SERVER_NAME',
  sentinelUsername: 'REDIS_SENTINEL_USERNAME',
  sentinelPassword: 'REDIS_SENTINEL_PASSWORD',
} as const;

export type ClientOptions = Pick<
  RedisOptions,
  'host' | 'port' | 'db' | 'username' | 'password' | 'protocol' | 'name' | 'enableTLSForSentinelMode' | SentinelOption
> & { tls?: ConnectionOptions };

type SentinelOption = 'sentinels' | 'sentinelUsername' | 'sentinelPassword' | 'sentinelTLS' | 'sentinelCommandTimeout';

type Parameter = keyof typeof PARAMETERS;

/** Safe to log: the passwords are in a private field. */
export class RedisSettings {
  /** The URL without its credentials and parameters. */
  readonly address: string;
  readonly #options: ClientOptions;

  constructor(address: string, options: ClientOptions) {
    this.address = address;
    this.#options = options;
  }

  clientOptions(): ClientOptions {
    // RESP2, which every server and proxy speaks. A copy of the Sentinels, since ioredis adds to the list.
    return { ...this.#options, sentinels: this.#options.sentinels?.slice(), protocol: 2 };
  }

  /** An error's message alone, less any password that the server echoed. */
  describe(error: unknown): string {
    const { message, code } =
      error instanceof Error ? (error as NodeJS.ErrnoException) : { message: inspect(error), code: '' };
    let text = message || code || 'unknown error';
    for (const secret of [this.#options.password, this.#options.sentinelPassword]) {
      if (secret) text = text.replaceAll(secret, '***');
    }
    return withAdvice(text);
  }
}

/** What the URL says wins over the environment. */
export function parseRedisUrl(url: string, env: NodeJS.ProcessEnv): RedisSettings {
  const match = URL_PARTS.exec(url.trim());
  if (!match) throw invalid('its scheme is unknown');
  const [, secure, sentinel, login = '', hosts = '', path = '', query = ''] = match;
  const parameter = readParameters(query, env);

  const nodes = hosts.split(',').map((host) => parseNode(host.trim(), sentinel ? 26_379 : 6379));
  if (nodes.length > 1 && !sentinel) throw invalid('only Sentinel takes several hosts');
  const segments = path.split('/').filter(Boolean).map(decode);
  const master = sentinel ? segments.shift() : undefined;
  if (sentinel && !master) throw invalid("it lacks the master's name");
  if (!/^\d*$/.test(segments.join('/'))) throw invalid('its database is not a number');
  if (!secure && /(^|&)(ca|cert|key|servername)=/.test(query)) throw invalid('TLS parameters need the rediss scheme');

  // As redis-cli reads it: a login without a colon is a password.
  const colon = login.indexOf(':');
  const common: ClientOptions = {
    username: decode(login.slice(0, Math.max(0, colon))) || fromEnv(env.REDIS_USERNAME),
    password: decode(login.slice(colon + 1)) || fromEnv(env.REDIS_PASSWORD),
    db: Number(segments[0] ?? 0),
    tls: secure ? tlsOptions(parameter, sentinel ? undefined : nodes[0]?.host) : undefined,
  };
  const address = `redis${secure ? 's' : ''}${sentinel ? '+sentinel' : ''}://${hosts}${path && `/${path}`}`;
  if (!sentinel) return new RedisSettings(address, { ...common, ...nodes[0] });
  return new RedisSettings(address, {
    ...common,
    name: master,
    sentinels: nodes,
    sentinelUsername: parameter('sentinelUsername'),
    sentinelPassword: parameter('sentinelPassword'),
    sentinelTLS: common.tls,
    enableTLSForSentinelMode: Boolean(secure),
    // Else one frozen Sentinel hides the others.
    sentinelCommandTimeout: 1000,
  });
}

function readParameters(query: string, env: NodeJS.ProcessEnv): (name: Parameter) => string | undefined {
  // A "+" is common in generated passwords, and is no space here.
  const given = new URLSearchParams(query.replaceAll('+', '%2B'));
  if ([...given.keys()].some((name) => !Object.hasOwn(PARAMETERS, name))) {
    throw new UsageError(`the Redis URL has an unknown parameter: use only ${Object.keys(PARAMETERS).join(', ')}`);
  }
  return (name) => given.get(name) || fromEnv(env[PARAMETERS[name]]);
}

function parseNode(text: string, usualPort: number): { host: string; port: number } {
  const match = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(text);
  const port = Number(match?.[3] ?? usualPort);
  if (!match || port < 1 || port > 65_535) throw invalid('its host or port is unreadable');
  return { host: match[1] ?? match[2] ?? '', port };
}

function tlsOptions(parameter: (name: Parameter) => string | undefined, host: string | undefined): ConnectionOptions {
  const pem = (name: Parameter): string | undefined => {
    const path = parameter(name);
    if (!path) return undefined;
    const advice = `correct the URL's ${name} parameter or ${PARAMETERS[name]}`;
    let content: string;
    try {
      content = readFileSync(path, 'utf8');
    } catch (error) {
      throw new UsageError(`cannot read the Redis ${name} file (${(error as NodeJS.ErrnoException).code}): ${advice}`);
    }
    if (!content.includes('-----BEGIN ')) throw new UsageError(`the Redis ${name} file is not PEM: ${advice}`);
    return content;
  };
  // Hosted services route by the name in the handshake, which Node sends only when told to.
  const servername = parameter('servername') ?? (host && !isIP(host) ? host : undefined);
  // The CA that is named is trusted even if it is an intermediate, as Go's clients do.
  return { ca: pem('ca'), cert: pem('cert'), key: pem('key'), servername, allowPartialTrustChain: true };
}

/** A Secret made with `echo` ends in a newline that is no part of the value. */
function fromEnv(value: string | undefined): string | undefined {
  return value?.replace(/\r?\n$/, '') || undefined;
}

/** A "%" that starts no escape is taken as written. */
function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function invalid(fault: string): UsageError {
  return new UsageError(`the Redis URL is invalid, as ${fault}: ${FORMS}`);
}
