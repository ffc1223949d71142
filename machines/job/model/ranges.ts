// Sets of small whole numbers written like `0-3,7`: replica indexes in the ledger, and exit codes in an option.

export interface Range {
  readonly first: number;
  readonly last: number;
}

/** Undefined if the text is no list of ranges within 0 to `max`. They may overlap. */
export function readRanges(text: string, max: number): Range[] | undefined {
  const ranges: Range[] = [];
  const parts = text.split(',', max + 2);
  if (parts.length > max + 1) return undefined;
  for (const part of parts) {
    const match = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(part);
    if (!match) return undefined;
    const first = Number(match[1]);
    const last = Number(match[2] ?? match[1]);
    if (first > last || last > max) return undefined;
    ranges.push({ first, last });
  }
  return ranges;
}

/** For a small `max` only: the work grows with its square. */
export function parseRanges(text: string, max: number): Set<number> | undefined {
  const ranges = readRanges(text, max);
  return ranges && new Set(ranges.flatMap(numbersIn));
}

export function numbersIn({ first, last }: Range): number[] {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

export function formatRanges(numbers: Iterable<number>): string {
  const runs: { first: number; last: number }[] = [];
  for (const number of [...numbers].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run && number === run.last + 1) run.last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}
