// The URL is the page's whole state, so that any view can be bookmarked or sent to a colleague.
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { rememberPlace } from './place.js';

export function navigate(url: string, { replace = false } = {}): void {
  if (!replace) rememberPlace();
  history[replace ? 'replaceState' : 'pushState'](null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** A UID picks one of the jobs that have had the name. */
export function jobPath(namespace: string, name: string, uid?: string): string {
  const path = `/jobs/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
  return uid ? `${path}?${new URLSearchParams({ uid })}` : path;
}

export function listPath(filters: Record<string, string>): string {
  return `/?${new URLSearchParams(filters)}`;
}

/** Also turns clicks on plain links within the page into navigation without a reload. */
export function useLocation(): URL {
  const [href, setHref] = useState(location.href);
  useLayoutEffect(() => {
    const follow = (event: MouseEvent): void => {
      const link = (event.target as Element).closest('a');
      const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
      if (!link || link.target || link.hash || modified) return;
      event.preventDefault();
      if (link.href === location.href) return;
      navigate(link.href);
      scrollTo(0, 0);
    };
    addEventListener('popstate', () => setHref(location.href));
    addEventListener('click', follow);
  }, []);
  return new URL(href);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · TFJob operator`;
  }, [title]);
}
