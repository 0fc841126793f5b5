import { isRunDamage, unlessDamaged } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
import type { RunSource } from '../source.js';
import { childrenOf, isDiscarded, type WayBack } from '../way-back.js';

/** Those of the runs that belong to work which a rerun of an ancestor has discarded. */
export function* replacedAmong(source: RunSource, ids: readonly string[]): Work<Set<string>> {
  const { store } = source;
  const peek = (id: string | undefined): RunRecord | undefined =>
    id === undefined ? undefined : unlessDamaged(() => source.peek(id));
  const replaced = new Set<string>();
  const seen = new Set<string>();
  for (const id of ids) {
    for (let above = peek(id)?.parentId; above !== undefined && !seen.has(above); ) {
      seen.add(above);
      const run = peek(above);
      above = run?.parentId;
      try {
        if (run?.sentBack) yield* addReplaced(store, run, yield* wayOfStaying(store, run), replaced);
      } catch (error) {
        if (!isRunDamage(error)) throw error;
      }
      yield;
    }
    yield;
  }
  return new Set(ids.filter((id) => replaced.has(id)));
}

/** It discards nothing more. A script's kept calls may be older than their visit, so their children are listed. */
function* wayOfStaying(store: Store, run: RunRecord): Work<WayBack> {
  const children: string[] = [];
  for (const visit of store.history.of(run)) {
    const from = visit[7]?.calls?.from;
    for (const [, outcome] of from === undefined ? [] : store.calls.outcomesOf(run, from)) {
      for (const child of outcome ? childrenOf(outcome) : []) children.push(child);
      yield;
    }
  }
  return { step: run.step, tick: Infinity, calls: { from: 0, to: 0, places: [], keys: new Set(), children } };
}

/** Adds the runs below this one that belong to the work which it discards by going back that way, or has discarded before. */
export function* addReplaced(store: Store, run: RunRecord, way: WayBack, replaced: Set<string>): Work {
  const isKept = yield* fatesByWaits(store, run, way);
  for (const id of way.calls?.children ?? []) isKept.set(id, true);
  const [firstVisit] = store.history.of(run);
  const keptFrom = run.sentBack && firstVisit ? tickOf(run, firstVisit) : 0;
  const left = [];
  for (const child of store.children.of(run.id, run.sequence)) {
    const isOfKeptStep = child.sequence > keptFrom && child.sequence <= (way.tick ?? 0);
    yield void ((isKept.get(child.id) ?? isOfKeptStep) || left.push(child));
  }
  for (let next = left.pop(); next; next = left.pop()) {
    if (replaced.has(next.id)) continue;
    replaced.add(next.id);
    for (const child of store.children.of(next.id, next.sequence)) yield void left.push(child);
    yield;
  }
}

/** After an earlier rerun, a child's age does not tell its step, but the last wait for it may. */
function* fatesByWaits(
  store: Store,
  run: RunRecord,
  { tick, calls, waits }: WayBack,
): Work<Map<string, boolean | undefined>> {
  const isKept = new Map<string, boolean | undefined>();
  const repeated = new Set(waits?.map(({ number }) => number));
  for (let number = 0; tick !== undefined && number < run.waitCount; number++) {
    const end = store.waits.get(run, number)?.end;
    let fate: boolean | undefined;
    // A rerun deletes the ends of the waits that it takes back. The last wait may only be open.
    if (end === undefined) fate = run.sentBack && number < run.waitCount - 1 ? false : undefined;
    else if (!isDiscarded(end, tick, calls)) fate = true;
    else if (end.isChild) fate = repeated.has(number);
    for (const id of store.waits.listOf(run, number) ?? []) yield void isKept.set(id, fate);
  }
  return isKept;
}
