import type { KubeClient } from './client.js';

/** A page is parsed whole, so its size in bytes, not in objects, is what bounds memory: a pod may be 2 kB or 200. */
const PAGE_BYTES = 1_000_000;
const FIRST_PAGE_ITEMS = 50;
const MAX_PAGE_ITEMS = 500;
/** Just over the server's own limit. To fill one page for a selector, it may have to read the whole collection. */
const PAGE_TIMEOUT_MS = 65_000;

export interface ListOptions {
  path: string;
  /** Read for each list and watch, so a getter may narrow it. */
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  signal?: AbortSignal;
}

interface Page<T> {
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

/**
 * Reads a consistent list in pages, and resolves to its resourceVersion. If the snapshot expires half-way it rejects
 * with a 410, after some items were passed on.
 */
export async function listAll<T>(
  client: Pick<KubeClient, 'request'>,
  options: ListOptions,
  onItem: (item: T) => void,
): Promise<string> {
  const { path, metadataOnly, signal } = options;
  let limit = FIRST_PAGE_ITEMS;
  let token: string | undefined;
  for (;;) {
    let bytes = 1;
    const page = await client.request<Page<T>>({
      method: 'GET',
      path,
      query: { ...selectorsOf(options), limit: String(limit), ...(token && { continue: token }) },
      metadataOnly,
      signal,
      timeoutMs: PAGE_TIMEOUT_MS,
      onReplyBytes: (size) => (bytes = size),
    });
    signal?.throwIfAborted();
    const items = page.items ?? [];
    for (const item of items) onItem(item);
    token = page.metadata.continue;
    if (!token) return page.metadata.resourceVersion;
    if (items.length > 0) limit = Math.min(MAX_PAGE_ITEMS, Math.ceil((PAGE_BYTES * items.length) / bytes));
  }
}

export function selectorsOf({ labelSelector, fieldSelector }: ListOptions): Record<string, string> {
  return { ...(labelSelector && { labelSelector }), ...(fieldSelector && { fieldSelector }) };
}
