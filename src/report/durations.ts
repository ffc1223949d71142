const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** The two largest units, as kubectl shows ages: `45s`, `3m 20s`, `2d 4h`. */
export function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const largest = UNITS.findIndex(([, size]) => seconds >= size);
  if (largest < 0) return '0s';
  return UNITS.map(
    ([unit, size], index) => `${Math.floor((seconds % (UNITS[index - 1]?.[1] ?? Infinity)) / size)}${unit}`,
  )
    .slice(largest, largest + 2)
    .filter((part) => !part.startsWith('0'))
    .join(' ');
}

/** As formatDuration, but exact enough for spans of a moment. */
export function formatShortDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  return ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : formatDuration(ms);
}
