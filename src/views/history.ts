import type { HistoryCall, HistoryEntry } from '../contract/rerun.js';
import { presentName } from '../rules/identity.js';
import { unknownRun } from '../rules/refusals.js';
import type { Ending } from '../rules/script/calls.js';
import { isLeftOut } from '../rules/script/saved-calls.js';
import type { Work } from '../rules/work.js';
import { copyOut } from '../state/copy.js';
import { isPrivateKey, type State } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import type { RunSource } from './source.js';

export interface HistoryQuery {
  readonly limit: number;
  /** The first place of a visit to a script, and the place to go on at. */
  readonly cursor: readonly [from: number, next: number] | undefined;
}

type PastState = Map<string, (() => unknown) | undefined>;

// A page of calls ends early past this, since each value may be as large as a state.
const MAX_PAGE_BYTES = 16 * 1024 * 1024;

function presentState({ states }: Store, run: RunRecord): PastState {
  return new Map(Object.entries(states.ownOf(run).values).map(([key, value]) => [key, () => value]));
}

/** The run's own keys when it began the visit at that index. Undefined if a value that it takes was not kept. */
export function ownStateAt(store: Store, run: RunRecord, index: number): State | undefined {
  const values = presentState(store, run);
  revertTo(store, run, index, values);
  const entries = [...values];
  return entries.every(([, read]) => read)
    ? Object.fromEntries(entries.map(([key, read]) => [key, read?.()]))
    : undefined;
}

/** The same test, without reading any value. */
export function hasStateAt(store: Store, run: RunRecord, index: number): boolean {
  const values: PastState = new Map();
  revertTo(store, run, index, values);
  return [...values.values()].every(Boolean);
}

function revertTo({ history }: Store, run: RunRecord, index: number, values: PastState): void {
  for (const visit of history.of(run).slice(index).reverse()) {
    history.values.revert(run, values, visit[6]);
    history.values.revert(run, values, visit[5]);
  }
}

/** Oldest first. */
export function* historyOf(source: RunSource, id: string, query: HistoryQuery): Work<HistoryEntry[]> {
  const { store, decoder } = source;
  const { history } = store;
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  const values = presentState(store, run);
  const entries: [entry: HistoryEntry, from: number | undefined][] = [];
  for (const [step, , sinceMs, durationMs, attempts, replaced, replacedLater, details] of history
    .of(run)
    .toReversed()) {
    const from = details?.calls?.from;
    history.values.revert(run, values, replacedLater);
    if (query.cursor === undefined || query.cursor[0] === from) {
      const keys = history.values
        .keysOf(run, replaced)
        .filter((key) => !isPrivateKey(key) && values.get(key));
      const startedAt = run.createdAt + sinceMs;
      const entry = {
        step: presentName(run.aliases, step) ?? (step.split('\0')[0] as string),
        startedAt: new Date(startedAt),
        endedAt: durationMs === undefined ? undefined : new Date(startedAt + durationMs),
        attempts: (durationMs === undefined ? undefined : attempts) ?? run.context.attempt,
        patch: copyOut(Object.fromEntries(keys.map((key) => [key, values.get(key)?.()])), decoder),
      };
      entries.push([entry, from]);
    }
    history.values.revert(run, values, replaced);
  }
  for (const [entry, from] of entries)
    if (from !== undefined) Object.assign(entry, yield* callsOf(source, run, from, query));
  return entries.map(([entry]) => entry).reverse();
}

function* callsOf(
  { store, decoder }: RunSource,
  run: RunRecord,
  from: number,
  { limit, cursor }: HistoryQuery,
): Work<Pick<HistoryEntry, 'calls' | 'cursor'>> {
  const calls: HistoryCall[] = [];
  let sizeBytes = 0;
  for (const [place, outcome] of store.calls.outcomesOf(run, from, cursor?.[1])) {
    if (!outcome?.ending || outcome.method === 'patched') {
      yield;
      continue;
    }
    if (calls.length === limit || sizeBytes > MAX_PAGE_BYTES) return { calls, cursor: `${from}-${place}` };
    const { name, occurrence, method, startedAt, endedAt, attempts } = outcome;
    const ending = isLeftOut(outcome.ending)
      ? (store.calls.outcomes.get(run.id, place)?.ending as Ending)
      : outcome.ending;
    const call = {
      name,
      occurrence,
      method,
      startedAt: new Date(startedAt),
      endedAt: new Date(endedAt),
      attempts,
    };
    if ('value' in ending) {
      sizeBytes += ending.sizeBytes;
      calls.push({ ...call, value: copyOut(ending.value, decoder) });
    } else
      calls.push(
        'error' in ending ? { ...call, error: copyOut(ending.error, decoder) } : { ...call, withdrawn: true },
      );
    yield;
  }
  return { calls };
}
