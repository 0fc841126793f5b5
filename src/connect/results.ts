import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { aborted, isRunDamage, timedOut, unknownRun } from '../rules/refusals.js';
import type { State } from '../state/state.js';
import type { Request } from '../store/inbox.js';
import type { RunRecord } from '../store/run-record.js';
import { resultOf } from '../views/result.js';
import type { RunSource } from '../views/source.js';
import { Poller } from './poller.js';
import { awaitingRevival, mayBeExpected, queuedCommands, revivalBy, revivalsOf } from './queued.js';
import type { Reader } from './reader.js';

interface Watcher {
  readonly id: string;
  readonly timeout: number | undefined;
  readonly calledAt: number;
  /** The store's count of finishes when the run was last seen unfinished. */
  seenOrder?: number;
  resolve(state: State): void;
  reject(error: unknown): void;
}

/** The callers of `result` on one connection. */
export class ResultWatchers {
  readonly #watchers = new Set<Watcher>();
  readonly #poller = new Poller(() => this.#look());

  constructor(
    private readonly reader: Reader,
    private readonly unwritten: Iterable<Request>,
  ) {}

  async watch(id: string, { timeout, signal }: { timeout?: number; signal?: AbortSignal }): Promise<State> {
    if (signal?.aborted) throw aborted(id, signal.reason);
    let watcher: Watcher;
    const result = new Promise<State>((resolve, reject) => {
      watcher = { id, timeout, calledAt: performance.now(), resolve, reject };
      this.#watchers.add(watcher);
    });
    const abort = (): void => watcher.reject(aborted(id, signal?.reason));
    signal?.addEventListener('abort', abort);
    this.#poller.soon();
    return result.finally(() => {
      signal?.removeEventListener('abort', abort);
      this.#watchers.delete(watcher);
      if (this.#watchers.size === 0) this.#poller.stop();
    });
  }

  rejectAll(error: unknown): void {
    for (const { reject } of this.#watchers) reject(error);
    this.#watchers.clear();
    this.#poller.stop();
  }

  #look(): boolean {
    try {
      this.reader.read((source) => {
        let revivals: Set<string | undefined> | undefined;
        let awaiting: Set<string> | undefined;
        const mayChange = (id: string, run: RunRecord | undefined): boolean => {
          const queued = revivals ?? new Set(queuedCommands(source.store, this.unwritten).map(revivalBy));
          revivals = queued;
          awaiting ??= awaitingRevival(source.store);
          return awaiting.has(id) || revivalsOf(id, run).some((revival) => queued.has(revival));
        };
        for (const watcher of this.#watchers) {
          const { id, timeout, calledAt } = watcher;
          const isLate = timeout !== undefined && performance.now() - calledAt >= timeout;
          const outcome =
            outcomeUnlessDamaged(watcher, source, mayChange) ?? (isLate ? timedOut(id, timeout) : undefined);
          if (outcome instanceof WaitstateError) watcher.reject(outcome);
          else if (outcome) watcher.resolve(outcome);
        }
      });
    } catch (error) {
      this.rejectAll(error);
    }
    return this.#watchers.size > 0;
  }
}

function outcomeUnlessDamaged(...parameters: Parameters<typeof outcomeFor>): ReturnType<typeof outcomeFor> {
  try {
    return outcomeFor(...parameters);
  } catch (error) {
    if (isRunDamage(error)) return error;
    throw error;
  }
}

function outcomeFor(
  watcher: Watcher,
  source: RunSource,
  mayChange: (id: string, run: RunRecord | undefined) => boolean,
): State | WaitstateError | undefined {
  const { id } = watcher;
  const { store } = source;
  if (watcher.seenOrder === store.head.order) return undefined;
  const run = store.runs.get(id);
  if (run && !isFinished(run.status)) {
    watcher.seenOrder = store.head.order;
    return undefined;
  }
  if (mayChange(id, run)) return undefined;
  if (run === undefined && mayBeExpected(store, id)) return undefined;
  return run ? resultOf(source, run) : unknownRun(id);
}
