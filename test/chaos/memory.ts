// Follows the memory of one long-lived instance and of Redis through a soak.
import type { Instance } from './installation.js';
import type { Rig } from './rig.js';

const MB = 1024 * 1024;
/** Flat means that the last third is at most this much above the first. */
const ALLOWED_GROWTH = 0.2;

interface Series {
  readonly name: string;
  /** What a collector's timing, or a burst in a queue, can add with no leak. */
  readonly noiseBytes: number;
  /** The heap's low points are what survives a collection; the others are read at their median. */
  readonly quantile: number;
  read(rig: Rig, instance: Instance): Promise<number>;
}

const SERIES: readonly Series[] = [
  {
    name: 'instance heap',
    noiseBytes: 4 * MB,
    quantile: 0.1,
    read: (_, { process }) => process.metric('nodejs_heap_size_used_bytes'),
  },
  {
    name: 'instance RSS',
    noiseBytes: 8 * MB,
    quantile: 0.5,
    read: (_, { process }) => process.metric('process_resident_memory_bytes'),
  },
  {
    name: 'Redis',
    noiseBytes: MB,
    quantile: 0.5,
    read: async (rig) => Number(/^used_memory:(\d+)/m.exec(String(await rig.redis('INFO', 'memory')))?.[1]),
  },
];

export class MemorySampler {
  readonly #samples = new Map<Series, number[]>(SERIES.map((series) => [series, []]));
  readonly #timer: NodeJS.Timeout;

  constructor(rig: Rig, instance: Instance, everyMs: number) {
    this.#timer = setInterval(() => {
      // A sample fails while a fault holds its subject.
      for (const [series, samples] of this.#samples)
        series.read(rig, instance).then(
          (bytes) => samples.push(bytes),
          () => {},
        );
    }, everyMs).unref();
  }

  /** Prints each series by thirds, and returns those that are not flat. */
  finish(): string[] {
    clearInterval(this.#timer);
    console.log('\nMemory in MB, by thirds of the time sampled');
    return [...this.#samples].flatMap(([{ name, quantile, noiseBytes }, samples]) => {
      const thirds = [0, 1, 2].map((third) => {
        const part = samples
          .slice((samples.length * third) / 3, (samples.length * (third + 1)) / 3)
          .sort((a, b) => a - b);
        return part[Math.floor(part.length * quantile)] ?? NaN;
      });
      console.log(name.padEnd(22) + thirds.map((bytes) => (bytes / MB).toFixed(1).padStart(14)).join(''));
      const [first = NaN, , last = NaN] = thirds;
      if (!(first > 0)) return [`${name} could not be sampled`];
      return last <= first * (1 + ALLOWED_GROWTH) + noiseBytes ? [] : [`${name} is not flat`];
    });
  }
}
