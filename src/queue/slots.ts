import { LinkedList } from '../linked-list.js';

/** Must not reject. */
export type Task = () => Promise<void>;

/** Runs a bounded number of passes at once, in the order that they were asked for, whatever their shards. */
export class Slots {
  readonly #waiting = new LinkedList<Task>();
  #free: number;
  #scheduled = false;

  constructor(count: number) {
    this.#free = count;
  }

  /** The task starts in a later turn of the event loop, so that one that asks for another cannot starve I/O. */
  run(task: Task): void {
    this.#waiting.push(task);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#scheduled || this.#free === 0 || this.#waiting.size === 0) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      while (this.#free > 0) {
        const task = this.#waiting.shift();
        if (!task) return;
        this.#free--;
        void task().finally(() => {
          this.#free++;
          this.#schedule();
        });
      }
    });
  }
}
