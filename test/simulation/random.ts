/** The simulation's only source of chance: one seed, one sequence (splitmix32). */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x2545f491) | 0;
  }

  fraction() {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** As likely to fall in one order of magnitude as in another, so that both close races and long gaps occur. */
  spread(least: number, most: number) {
    return Math.round(least * (most / least) ** this.fraction());
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  some<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.between(least, most) }, (_, index) => make(index));
  }
}
