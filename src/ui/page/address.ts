import { useLayoutEffect, useState } from 'preact/hooks';
import { restorePlace, savePlace } from './place.js';

export type Fields = Record<string, string | undefined>;

/** Ids go in the query, because a browser would tidy one such as ".." out of a path. */
export function queryOf(fields: Fields): string {
  const given = Object.entries(fields).filter((field): field is [string, string] => Boolean(field[1]));
  return `?${new URLSearchParams(given)}`;
}

export function go(query: string, how: 'pushState' | 'replaceState' = 'pushState'): void {
  savePlace();
  history[how](null, '', query === '?' ? location.pathname : query);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** Every link in the page is a query, and is followed without loading the page again. */
function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest('a')?.getAttribute('href');
  if (!href?.startsWith('?') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}

export function useAddress(): Fields {
  const [search, setSearch] = useState(location.search);
  useLayoutEffect(() => {
    const listening = new AbortController();
    addEventListener('popstate', () => setSearch(location.search), { signal: listening.signal });
    addEventListener('click', followLink, { signal: listening.signal });
    return () => listening.abort();
  }, []);
  useLayoutEffect(restorePlace, [search]);
  return Object.fromEntries(new URLSearchParams(search));
}
