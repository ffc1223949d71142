import type { KubeClient } from './client.js';
import { ReplyTooLarge } from './errors.js';

/** A page is parsed whole, so its size in bytes, not in objects, is what bounds memory: a pod may be 2 kB or 200. */
const PAGE_BYTES = 1_000_000;
/** One page's objects tell little of the next one's. A page past this is asked for again, from one object up. */
const MAX_PAGE_BYTES = 8 * PAGE_BYTES;
const FIRST_PAGE_ITEMS = 50;
const MAX_PAGE_ITEMS = 500;
/** So that one small object among large ones does not ask for hundreds of them. */
const MAX_GROWTH = 4;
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
    const request = client.request<Page<T>>({
      method: 'GET',
      path,
      query: { ...selectorsOf(options), limit: String(limit), ...(token && { continue: token }) },
      metadataOnly,
      signal,
      timeoutMs: PAGE_TIMEOUT_MS,
      maxReplyBytes: limit > 1 ? MAX_PAGE_BYTES : undefined,
      onReplyBytes: (size) => (bytes = size),
    });
    const page = await request.catch((error: unknown) => {
      if (!(error instanceof ReplyTooLarge)) throw error;
    });
    signal?.throwIfAborted();
    if (!page) {
      limit = 1;
      continue;
    }
    const items = page.items ?? [];
    for (const item of items) onItem(item);
    token = page.metadata.continue;
    if (!token) return page.metadata.resourceVersion;
    const fitting = items.length > 0 ? Math.ceil((PAGE_BYTES * items.length) / bytes) : limit;
    limit = Math.min(MAX_PAGE_ITEMS, MAX_GROWTH * limit, fitting);
  }
}

export function selectorsOf({ labelSelector, fieldSelector }: ListOptions): Record<string, string> {
  return { ...(labelSelector && { labelSelector }), ...(fieldSelector && { fieldSelector }) };
}

/** The version that a namespace's collection is at now. No object has this name, and a selector for one name reads a single key. */
export async function presentVersion(
  client: Pick<KubeClient, 'request'>,
  path: string,
  signal: AbortSignal,
): Promise<string> {
  const query = { fieldSelector: 'metadata.name=-', limit: '1' };
  return (await client.request<Page<never>>({ method: 'GET', path, query, signal })).metadata.resourceVersion;
}

/** By the API server's cache, which may be behind, but spares an old etcd the reading of every object. It sends no pages. */
export async function seemsEmpty(client: Pick<KubeClient, 'request'>, options: ListOptions): Promise<boolean> {
  const { path, metadataOnly, signal } = options;
  const query = { ...selectorsOf(options), resourceVersion: '0', limit: '1' };
  try {
    const { items, metadata } = await client.request<Page<unknown>>({
      method: 'GET',
      path,
      query,
      metadataOnly,
      signal,
      timeoutMs: PAGE_TIMEOUT_MS,
      maxReplyBytes: PAGE_BYTES,
    });
    return !items?.length && !metadata.continue;
  } catch (error) {
    if (error instanceof ReplyTooLarge) return false;
    throw error;
  }
}
