interface Timer {
  at: number;
  callback: () => void;
}

/** Time that passes only when a test says so. Timers of one instant fire in the order in which they were set. */
export class SimulatedTime {
  now = 0;
  #timers: Timer[] = [];

  after(delayMs: number, callback: () => void): () => void {
    const timer = { at: this.now + delayMs, callback };
    this.#timers.splice(this.#timers.findLastIndex((other) => other.at <= timer.at) + 1, 0, timer);
    return () => void (this.#timers = this.#timers.filter((other) => other !== timer));
  }

  /** Runs for `ms`, or until `done`. Returns the time that passed. */
  async run(ms: number, done = () => false): Promise<number> {
    const start = this.now;
    for (;;) {
      // Lets every promise chain run out.
      await new Promise(setImmediate);
      if (done()) break;
      const [timer] = this.#timers;
      if (timer === undefined || timer.at > start + ms) {
        this.now = start + ms;
        break;
      }
      this.#timers.shift();
      this.now = timer.at;
      timer.callback();
    }
    return this.now - start;
  }
}
