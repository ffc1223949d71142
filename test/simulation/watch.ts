// One list-and-watch, as an instance sees it: in order, but late, twice, or with a gap that a new list closes.
import type { KubeObject } from '../../machines/job/model/api.js';
import type { WatchHandler } from '../../src/kube/list-watch.js';
import type { Kind } from '../kit/fake/api-server.js';
import type { Instance } from './instance.js';

export interface WatchOptions {
  kind: Kind;
  matches(object: KubeObject): boolean;
  handler: WatchHandler<KubeObject>;
  /** The API server is taking a list, and what came after `seenUpTo` will never be told. */
  onGap?(seenUpTo: number): void;
  onListed(): void;
}

export class Watch {
  /** The version of the last list or event that the handler was given. */
  seenUpTo = 0;
  #backlog: (() => void)[] = [];
  #stalledUntil = 0;
  #cancelDelivery: (() => void) | undefined;
  #disconnect: (() => void) | undefined;

  constructor(
    private readonly instance: Instance,
    private readonly options: WatchOptions,
  ) {
    this.relistAfter(instance.cluster.timeline.random.spread(1, 100));
  }

  stall(forMs: number) {
    this.#stalledUntil = this.instance.cluster.timeline.now + forMs;
  }

  /** Until then, every event is lost. */
  relistAfter(delayMs: number) {
    this.close();
    this.#disconnect = this.instance.after(delayMs, () => this.#list());
  }

  close() {
    this.#disconnect?.();
    this.#cancelDelivery?.();
    this.#cancelDelivery = undefined;
    this.#backlog = [];
  }

  #list() {
    const { cluster } = this.instance;
    const { server, timeline } = cluster;
    const { kind, handler } = this.options;
    const { version } = server;
    const items = [...server.stored[kind].values()].filter((object) => this.options.matches(object));
    this.options.onGap?.(this.seenUpTo);
    this.#send(() => {
      timeline.trace?.(this.instance.name, `lists ${kind}s at v${version}`);
      this.seenUpTo = version;
      const list = handler.beginList();
      for (const item of items) list.add(item);
      list.commit(String(version));
      this.options.onListed();
    });
    this.#disconnect = server.watch(kind, ({ type, object }) => {
      if (!this.options.matches(object)) return;
      const deliver = () => {
        timeline.trace?.(this.instance.name, `sees ${kind} v${object.metadata.resourceVersion}`);
        this.seenUpTo = Number(object.metadata.resourceVersion);
        handler.change(type, object);
      };
      this.#send(deliver);
      if (!cluster.flakes()) return;
      timeline.count('fault: repeated event');
      this.#send(deliver);
    });
  }

  #send(news: () => void) {
    this.#backlog.push(news);
    if (!this.#cancelDelivery) this.#deliverSoon();
  }

  #deliverSoon() {
    const { timeline } = this.instance.cluster;
    const { random } = timeline;
    const delayMs = Math.max(0, this.#stalledUntil - timeline.now) + random.spread(1, 40);
    this.#cancelDelivery = this.instance.after(delayMs, () => {
      this.#cancelDelivery = undefined;
      do this.#backlog.shift()?.();
      while (this.#backlog.length > 0 && random.chance(0.7));
      if (this.#backlog.length > 0) this.#deliverSoon();
    });
  }
}
