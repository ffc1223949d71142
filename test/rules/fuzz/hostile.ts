// The worst that a field can hold within the size of one object, by the type that the API server enforces.
const LENGTH = 100_000;
const COPIES = 2000;

const TEXTS = ['9', ' ', '\n', '0-9999,', 'Exception ignored \n', '  File "a", line 1\n', '\x1b[', '\ud800'].map(
  (unit) => `${unit.repeat(LENGTH / unit.length)}x`,
);
const TIMES = ['0001-01-01T00:00:00Z', '9999-12-31T23:59:59Z'];
const NUMBERS = [-1, 2 ** 31 - 1, Number.MAX_SAFE_INTEGER];
const OF_ANY_TYPE = [null, true, 1e308, 'x', [[]], { length: 1e9 }];

export type Path = string[];
type Tree = Record<string, unknown>;

export function pathsIn(value: unknown, path: Path = []): Path[] {
  const inner = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return inner.flatMap(([key, each]) => [[...path, key], ...pathsIn(each, [...path, key])]);
}

export function valueAt(root: object, path: Path): unknown {
  return path.reduce<unknown>((tree, key) => (tree as Tree)[key], root);
}

export function setAt(root: object, path: Path, value: unknown): void {
  (valueAt(root, path.slice(0, -1)) as Tree)[path.at(-1)!] = value;
}

/** `typed` is false where no schema holds the field to its type. */
export function hostileFor(value: unknown, typed: boolean): unknown[] {
  return [...ofSameType(value), ...(typed ? [] : OF_ANY_TYPE)];
}

function ofSameType(value: unknown): unknown[] {
  if (typeof value === 'number') return NUMBERS;
  if (typeof value === 'string')
    return /^\d{4}-\d\d-\d\dT/.test(value) ? TIMES : ['', '999999999', '__proto__', ...TEXTS];
  if (typeof value !== 'object' || value === null) return [];
  const many = <T>(make: (index: number) => T): T[] => Array.from({ length: COPIES }, (_, index) => make(index));
  const [first] = Object.values(value);
  if (first === undefined) return [];
  // Ranges and counts stand for far more than their bytes.
  const widened = (index: number) =>
    typeof first !== 'object' || Array.isArray(first)
      ? first
      : {
          ...first,
          ...('indexes' in first && { type: `t${index}`, indexes: '0-9999' }),
          ...('template' in first && { replicas: 10_000 }),
          ...('name' in first && { name: `n${index}` }),
        };
  return Array.isArray(value)
    ? [[], many(widened)]
    : [{ ...value, ...Object.fromEntries(many((index) => [`k${index}`, widened(index)])) }];
}
