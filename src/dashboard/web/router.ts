// The URL is the page's whole state, so that any view can be bookmarked or sent to a colleague.
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';

export function navigate(url: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
}

export function jobPath(namespace: string, name: string): string {
  return `/jobs/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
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
      if (link.pathname !== location.pathname) scrollTo(0, 0);
      navigate(link.href);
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
