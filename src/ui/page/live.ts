import { useEffect, useState } from 'preact/hooks';
import type { Refusal } from '../wire.js';
import { type Reply, request, UNREACHABLE } from './server.js';

const REFRESH_MS = 1_000;
/** The page rests this many times as long as an answer cost, so that it never keeps a core busy. */
const REST_FACTOR = 4;
/** A server that is suspended refuses nothing: it only never answers. */
const PATIENCE_MS = 3_000;

const refreshes = new EventTarget();
export const refreshAll = (): boolean => refreshes.dispatchEvent(new Event('refresh'));
document.addEventListener('visibilitychange', refreshAll);

interface Options {
  /** Read only when this changes. */
  revision?: string;
  body?: string;
  /** Call it an outage when the answer is late. For what is always quick. */
  isUrgent?: boolean;
}

/**
 * Reads `path` again and again while the page is visible. The last data outlasts a refusal, so that an outage clears
 * no form. With no path it reads nothing.
 */
export function useLive<Data>(
  path: string | undefined,
  { revision, body, isUrgent }: Options = {},
): Partial<Reply<Data>> {
  const key = `${path} ${body}`;
  const [last, setLast] = useState<{ key: string; data?: Data; refusal?: Refusal }>();
  useEffect(() => {
    if (path === undefined) return;
    let timer: number | undefined;
    let current: AbortController | undefined;
    const show = (reply: Reply<Data>): void =>
      setLast((before) => ({ key, data: before?.key === key ? before.data : undefined, ...reply }));
    const stop = (): void => {
      current?.abort();
      window.clearTimeout(timer);
    };
    const load = async (): Promise<void> => {
      stop();
      current = new AbortController();
      const { signal } = current;
      if (isUrgent) timer = window.setTimeout(() => show({ refusal: UNREACHABLE }), PATIENCE_MS);
      const reply = await request<Data>(path, body, signal);
      if (signal.aborted) return;
      window.clearTimeout(timer);
      show(reply);
      if (document.hidden || (revision !== undefined && !reply.refusal)) return;
      timer = window.setTimeout(load, Math.max(REFRESH_MS, isUrgent ? 0 : REST_FACTOR * (reply.cpuMs ?? 0)));
    };
    void load();
    refreshes.addEventListener('refresh', load);
    return () => {
      stop();
      refreshes.removeEventListener('refresh', load);
    };
  }, [key, revision]);
  return last?.key === key ? last : {};
}
