import { Line } from './line.js';

/** First in, first out within a group; round-robin among groups, so that a long line in one starves no other. */
export class FairQueue<Group, Item> {
  readonly #lines = new Map<Group, Line<Item>>();
  /** Each group of `#lines`, once. */
  readonly #turns = new Line<Group>();
  #size = 0;

  get empty(): boolean {
    return this.#size === 0;
  }

  /** Returns the way to withdraw the item. */
  push(group: Group, item: Item): () => void {
    const line = this.#lines.get(group) ?? this.#open(group);
    const place = line.push(item);
    this.#size++;
    return () => {
      if (place.item !== undefined) this.#size--;
      line.remove(place);
    };
  }

  shift(): Item | undefined {
    for (let group = this.#turns.shift(); group !== undefined; group = this.#turns.shift()) {
      const line = this.#lines.get(group);
      const item = line?.shift();
      if (line?.size) this.#turns.push(group);
      else this.#lines.delete(group);
      if (item === undefined) continue;
      this.#size--;
      return item;
    }
    return undefined;
  }

  #open(group: Group): Line<Item> {
    const line = new Line<Item>();
    this.#lines.set(group, line);
    this.#turns.push(group);
    return line;
  }
}
