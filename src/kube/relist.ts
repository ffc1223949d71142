// A list read while the watch goes on. By its end the handler may know later states than the list's, and must not be
// taken back, so the list is first brought up to date with what the watch has delivered meanwhile.
import { isNewer } from './versions.js';

export interface Versioned {
  metadata: { namespace?: string; name?: string; resourceVersion: string };
}

export interface PatchableList<T> {
  add(item: T): void;
  drop(item: T): void;
}

export class Relist<T> {
  readonly abort = new AbortController();
  /** The last change of each object. */
  readonly #changes = new Map<string, { object: T & Versioned; deleted: boolean }>();

  noteChange(object: T & Versioned, deleted: boolean): void {
    const { namespace, name } = object.metadata;
    this.#changes.set(`${namespace}/${name}`, { object, deleted });
  }

  /** Returns the version that the list then stands for. */
  catchUp(list: PatchableList<T>, listedAt: string): string {
    let version = listedAt;
    for (const { object, deleted } of this.#changes.values()) {
      const { resourceVersion } = object.metadata;
      if (!isNewer(resourceVersion, listedAt)) continue;
      list.drop(object);
      if (!deleted) list.add(object);
      if (isNewer(resourceVersion, version)) version = resourceVersion;
    }
    return version;
  }
}
