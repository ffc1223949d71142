/** Now, in whole seconds as the API keeps it, by a clock that is ahead by `skewSeconds`. */
export function timestamp(skewSeconds = 0): string {
  return new Date(Date.now() + skewSeconds * 1000).toISOString().replace(/\.\d+Z$/, 'Z');
}
