/** A time in whole seconds, as the API keeps it. */
export function timestamp(epochMs: number = Date.now()): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}
