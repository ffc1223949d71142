// Kubernetes resource quantities, in thousandths of a unit so that sums are exact.

const SUFFIXES: ReadonlyMap<string, bigint> = new Map([
  ['Ei', 2n ** 60n],
  ['Pi', 2n ** 50n],
  ['Ti', 2n ** 40n],
  ['Gi', 2n ** 30n],
  ['Mi', 2n ** 20n],
  ['Ki', 2n ** 10n],
]);
const EXPONENTS: Readonly<Record<string, number>> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** Rounds up, as Kubernetes does. What cannot be read counts as nothing: the API server refuses that pod anyway. */
export function parseQuantity(quantity: string | number): bigint {
  const match = /^\+?(\d{0,30})(?:\.(\d{0,30}))?(?:[eE]([-+]?\d{1,2})|([KMGTPE]i)|([numkMGTPE]))?$/.exec(`${quantity}`);
  if (!match) return 0n;
  const [, whole = '', fraction = '', power, binary = '', decimal = ''] = match;
  const digits = BigInt(`0${whole}${fraction}`) * (SUFFIXES.get(binary) ?? 1n);
  const exponent = Number(power ?? EXPONENTS[decimal] ?? 0) + 3 - fraction.length;
  const scale = 10n ** BigInt(Math.abs(exponent));
  return exponent >= 0 ? digits * scale : (digits + scale - 1n) / scale;
}

export function formatQuantity(thousandths: bigint): string {
  if (thousandths % 1000n !== 0n) return `${thousandths}m`;
  const units = thousandths / 1000n;
  for (const [suffix, size] of SUFFIXES) {
    if (units >= size && units % size === 0n && units % 1000n !== 0n) return `${units / size}${suffix}`;
  }
  return `${units}`;
}
