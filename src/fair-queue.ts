/** First in, first out within a group; round-robin among groups, so that a long line in one starves no other. */
export class FairQueue<Group, Item> {
  readonly #lines = new Map<Group, Set<Item>>();

  get empty(): boolean {
    return this.#lines.size === 0;
  }

  push(group: Group, item: Item): void {
    const line = this.#lines.get(group);
    if (line) line.add(item);
    else this.#lines.set(group, new Set([item]));
  }

  remove(group: Group, item: Item): void {
    const line = this.#lines.get(group);
    if (line?.delete(item) && line.size === 0) this.#lines.delete(group);
  }

  shift(): Item | undefined {
    for (const [group, line] of this.#lines) {
      for (const item of line) {
        line.delete(item);
        this.#lines.delete(group);
        if (line.size > 0) this.#lines.set(group, line);
        return item;
      }
    }
    return undefined;
  }
}
