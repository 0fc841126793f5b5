import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Overview, Refusal } from '../wire.js';
import { go, queryOf } from './address.js';
import { counted } from './parts.js';
import { recall, remember } from './storage.js';

/** A running engine takes a command within milliseconds. */
const STALLED_MS = 5_000;

interface HeaderProps {
  path: string | undefined;
  /** Undefined while that cannot be known. */
  hasEngine: boolean | undefined;
  view: string;
  lastList: string;
}

export function Header({ path, hasEngine, view, lastList }: HeaderProps): VNode {
  const tabs = { Runs: lastList, Queues: '?view=queues', Schedules: '?view=schedules' };
  return (
    <header class="top">
      <a class="brand" href="?">
        <img src="icon.svg" alt="" width="24" height="24" />
        Waitstate
      </a>
      <nav class="tabs" aria-label="Views">
        {Object.entries(tabs).map(([name, href]) => (
          <a key={name} href={href} aria-current={name.toLowerCase() === view}>
            {name}
          </a>
        ))}
      </nav>
      <span class="store muted" title={path}>
        <bdi>{path}</bdi>
      </span>
      {hasEngine !== undefined && (
        <span class={`engine ${hasEngine ? 'green' : 'amber'}`}>
          {hasEngine ? 'Engine running' : 'No engine'}
        </span>
      )}
      <Find />
      <button type="button" onClick={switchTheme} aria-label="Switch between light and dark">
        ◐
      </button>
    </header>
  );
}

export function Banner({
  overview,
  refusal,
}: {
  overview: Overview | undefined;
  refusal: Refusal | undefined;
}): VNode {
  const text = refusal?.message ?? (overview && warningFor(overview));
  return (
    <div class="banners" role="status">
      {text && <p class={`banner ${refusal ? 'red' : 'amber'}`}>{text}</p>}
    </div>
  );
}

function warningFor({ hasEngine, pending }: Overview): string | undefined {
  const waiting = pending.count > 0 ? ` Pending: ${counted(pending, 'command')}.` : '';
  if (!hasEngine)
    return `No engine is running on this store, so no run moves. What you do here is saved for the next one.${waiting}`;
  return pending.oldestMs > STALLED_MS
    ? `The engine is slow to take commands. It may be busy or suspended.${waiting}`
    : undefined;
}

function Find(): VNode {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).matches('input, textarea, select')) return;
      event.preventDefault();
      field.current?.select();
      field.current?.focus();
    };
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  const find = (event: Event): void => {
    event.preventDefault();
    go(queryOf({ run: field.current?.value }));
  };
  return (
    <form class="find" onSubmit={find}>
      <input
        ref={field}
        type="search"
        aria-label="Find a run by id"
        placeholder="Find by id, or part of it"
        required
      />
      <kbd>/</kbd>
    </form>
  );
}

export function applyTheme(): void {
  document.documentElement.style.colorScheme = recall('theme') ?? '';
}

function switchTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  remember('theme', (recall('theme') ?? system) === 'dark' ? 'light' : 'dark');
  applyTheme();
}
