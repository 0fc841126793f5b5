// Where the reader was in each entry of the browser's history. The browser would look before the view has loaded.

interface Place {
  readonly top: number;
  /** That of the link that had the focus. */
  readonly href: string | undefined;
}

let restoring: AbortController | undefined;

history.scrollRestoration = 'manual';
addEventListener('scrollend', () => restoring?.signal.aborted && savePlace());

export function savePlace(): void {
  const href = document.activeElement?.closest('main a')?.getAttribute('href') ?? undefined;
  history.replaceState({ top: scrollY, href } satisfies Place, '');
}

/** Tries as the view grows, until it is there or the reader moves. */
export function restorePlace(): () => void {
  const { top, href }: Place = history.state ?? { top: 0, href: undefined };
  const own = new AbortController();
  restoring = own;
  const attempt = (): void => {
    const link = [...document.querySelectorAll<HTMLElement>('main a')].find(
      (one) => one.getAttribute('href') === href,
    );
    link?.focus({ preventScroll: true });
    scrollTo(0, top);
    if ((link || href === undefined) && Math.abs(scrollY - top) < 1) own.abort();
  };
  const growth = new MutationObserver(attempt);
  growth.observe(document.body, { childList: true, subtree: true });
  own.signal.addEventListener('abort', () => growth.disconnect());
  for (const move of ['wheel', 'keydown', 'pointerdown'])
    addEventListener(move, () => own.abort(), { signal: own.signal });
  attempt();
  return () => own.abort();
}
