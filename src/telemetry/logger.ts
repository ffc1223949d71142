import { pino, type Logger } from 'pino';
import { UsageError } from '../usage-error.js';

export type { Logger };

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

/** JSON lines on stdout. Log an error under `err`. */
export function createLogger(options: { level: string }): Logger {
  const level = options.level.toLowerCase();
  if (!LEVELS.includes(level)) {
    throw new UsageError(`unknown log level "${options.level}": use one of ${LEVELS.join(', ')}`);
  }
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    serializers: { err: describeError },
  });
}

/** Picks fields rather than copying them all: ioredis hangs the failed command on its errors, AUTH's password too. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { code, status, reason } = error as { code?: unknown; status?: unknown; reason?: unknown };
  const expected = code !== undefined || status !== undefined;
  return { type: error.name, message: error.message, code, status, reason, stack: expected ? undefined : error.stack };
}
