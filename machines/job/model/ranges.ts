// Sets of small whole numbers written like `0-3,7`: replica indexes in the ledger, and exit codes in an option.

/** Undefined if the text is no list of ranges within 0 to `max`. */
export function parseRanges(text: string, max: number): Set<number> | undefined {
  const numbers = new Set<number>();
  const parts = text.split(',');
  if (parts.length > max + 1) return undefined;
  for (const part of parts) {
    const match = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(part);
    if (!match) return undefined;
    const first = Number(match[1]);
    const last = Number(match[2] ?? match[1]);
    if (first > last || last > max) return undefined;
    for (let number = first; number <= last; number++) numbers.add(number);
  }
  return numbers;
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
