// The rules count in milliseconds since the epoch; the API counts in RFC 3339.

/** How far apart the clocks of a node, the API server and the operator may be. No two are compared without it. */
export const CLOCK_MARGIN_MS = 30_000;

export function parseTime(text: string | undefined): number | undefined {
  const time = typeof text === 'string' ? Date.parse(text) : Number.NaN;
  return Number.isNaN(time) ? undefined : time;
}

/** Whole seconds, as Kubernetes writes its times. */
export function formatTime(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}
