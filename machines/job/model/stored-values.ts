// Readers of the ledger's single values. The CRD gives the ledger no schema, so none of them trusts a type.
import { clip } from './text.js';

export function text(value: unknown, limit: number): string | undefined {
  return typeof value === 'string' ? clip(value, limit) : undefined;
}

export function count(value: unknown): number {
  return typeof value === 'number' && Number.isSafeInteger(value) && value > 0 ? value : 0;
}

export function exitCode(value: unknown): number | undefined {
  return Number.isSafeInteger(value) ? Number(value) : undefined;
}

/** What can be read of the last `limit` items. */
export function list<Stored, Item>(
  value: readonly Stored[] | undefined,
  limit: number,
  read: (stored: Stored | null) => Item | undefined,
): Item[] | undefined {
  if (!Array.isArray(value)) return undefined;
  return value
    .slice(-limit)
    .map(read)
    .filter((item) => item !== undefined);
}

export function exactTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}
