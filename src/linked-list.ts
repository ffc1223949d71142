export interface Place<Item> {
  item: Item | undefined;
  previous: Place<Item> | undefined;
  next: Place<Item> | undefined;
}

/**
 * First in, first out, and an item may leave early. A Set would do, but under churn V8 chains each outgrown table of a
 * Set to the next, so all that passed through stays alive until a full collection. For requests, that is their bodies.
 */
export class LinkedList<Item> {
  #first: Place<Item> | undefined;
  #last: Place<Item> | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  push(item: Item): Place<Item> {
    const place: Place<Item> = { item, previous: this.#last, next: undefined };
    if (this.#last) this.#last.next = place;
    else this.#first = place;
    this.#last = place;
    this.#size++;
    return place;
  }

  shift(): Item | undefined {
    const item = this.#first?.item;
    if (this.#first) this.remove(this.#first);
    return item;
  }

  toArray(): Item[] {
    const items: Item[] = [];
    for (let place = this.#first; place; place = place.next) items.push(place.item as Item);
    return items;
  }

  /** Does nothing if the item has already left. */
  remove(place: Place<Item>): void {
    if (!place.previous && place !== this.#first) return;
    if (place.previous) place.previous.next = place.next;
    else this.#first = place.next;
    if (place.next) place.next.previous = place.previous;
    else this.#last = place.previous;
    place.item = place.previous = place.next = undefined;
    this.#size--;
  }
}
