import { needAt } from '../../machines/position.js';
import { isFinished } from '../contract/statuses.js';
import { type Dependencies, linkedDependencies } from '../rules/dependencies.js';
import { originalName } from '../rules/identity.js';
import { isRunDamage } from '../rules/refusals.js';
import { callKey } from '../rules/script/calls.js';
import type { RunRecord } from './run-record.js';
import type { Store } from './store.js';
import type { Wait } from './wait.js';

/** At a declared wait, or through any of its script's calls. */
export function waitsForRuns(run: RunRecord): boolean {
  if (run.kind !== 'script') return needAt(run) === 'awaitDependencies';
  return (run.script?.awaitedRuns ?? 0) > 0 && !isFinished(run.status);
}

/** The lists of the waits for runs that it is at, or failed at. */
export function dependencyListsOf({ waits, calls }: Store, run: RunRecord): Dependencies[] {
  const declared = waits.declaredOf(run);
  if (declared) return [declared];
  const open = [...calls.openOf(run)].flatMap((call) => waits.ofCall(run, call) ?? []);
  // Of a call that has failed, only the runs at fault.
  const blamed = (run.script?.blamed ?? []).flatMap((place): Dependencies[] => {
    const ending = calls.outcomes.inBrief(run.id, place)?.ending;
    const error = ending && 'error' in ending ? ending.error : undefined;
    const ids = error?.cycle?.slice(1, 2) ?? error?.dependencies?.map(({ id }) => id);
    return ids
      ? [
          {
            ids,
            names: undefined,
            mode: 'all',
            quorum: undefined,
            missing: [],
            awaitsMissing: true,
            order: 0,
            number: -1,
          },
        ]
      : [];
  });
  return [...blamed, ...open];
}

/** Of the calls that its script failed at. */
export function blamedCallKeys({ calls }: Store, { id, script }: RunRecord): Set<string> {
  return new Set(script?.blamed?.flatMap((place) => calls.outcomes.inBrief(id, place) ?? []).map(callKey));
}

/** The waits of those calls, which a retry makes again. */
export function failedWaitsOf(store: Store, run: RunRecord): Wait[] {
  if (!run.script?.blamed?.length) return [];
  const keys = blamedCallKeys(store, run);
  const step = originalName(run.aliases, run.step as string);
  const failed: Wait[] = [];
  for (let number = run.waitCount - 1; number >= 0 && keys.size > 0; number--) {
    const wait = store.waits.get(run, number);
    if (wait?.end === undefined) continue;
    if (wait.end.step !== step) break;
    if (keys.delete(wait.end.call as string) && !wait.end.isMet) failed.push(wait);
  }
  return failed;
}

/** All the runs of the waits that it is at, or failed at. */
export function awaitedIds(store: Store, run: RunRecord): readonly string[] {
  const lists = [...dependencyListsOf(store, run), ...failedWaitsOf(store, run)];
  return lists.length === 1 ? (lists[0] as Dependencies).ids : [...new Set(lists.flatMap(({ ids }) => ids))];
}

/** Whether the dependency is among those of a wait that the run is at, or failed at. */
export function isWaitingFor(store: Store, run: RunRecord, dependency: string): boolean {
  if (run.openWait === undefined && !run.script?.awaitedRuns && !run.script?.blamed) return false;
  const { waits } = store;
  const last = waits.dependents.lastWaitOf(dependency, run);
  if (last === undefined || last === run.openWait) return last !== undefined;
  const open = openWaitsOf(store, run);
  if (open.numbers.has(last as number)) return true;
  // A later wait may have listed it too.
  if (open.first >= (last ?? -1)) return false;
  open.listed ??= new Set([...open.numbers].flatMap((one) => linkedDependencies(waits.require(run, one))));
  return open.listed.has(dependency);
}

/** With those that it failed at. */
interface OpenWaits {
  /** Changes whenever one opens or closes. */
  readonly version: string;
  readonly numbers: ReadonlySet<number>;
  readonly first: number;
  listed?: ReadonlySet<string>;
}

// A sweep asks about each of a script's dependencies in turn, and would read all of its waits for each.
const remembered = new WeakMap<Store, Map<string, OpenWaits>>();
const MANY_CALLS = 16;
const MAX_REMEMBERED = 8;

function openWaitsOf(store: Store, run: RunRecord): OpenWaits {
  const { nonce, script, openWait, waitCount } = run;
  const version = `${script?.opened} ${script?.openCount} ${script?.blamed?.length} ${waitCount} ${openWait}`;
  const known = remembered.get(store) ?? new Map<string, OpenWaits>();
  const earlier = known.get(nonce);
  if (earlier?.version === version) return earlier;
  const calls = [...store.calls.openOf(run)].flatMap(({ runs }) => runs ?? []);
  const numbers = [...calls, ...failedWaitsOf(store, run)].map(({ number }) => number).concat(openWait ?? []);
  const open = {
    version,
    numbers: new Set(numbers),
    first: numbers.reduce((a, b) => Math.min(a, b), Infinity),
  };
  const isQuick = calls.length < MANY_CALLS && !script?.blamed;
  // A wait that is still being counted may yet find some of its runs missing.
  if (isQuick || calls.some(({ tally }) => tally === undefined)) return open;
  if (known.size >= MAX_REMEMBERED) known.clear();
  remembered.set(store, known.set(nonce, open));
  return open;
}

/** The runs that are at a wait for this one, or failed at one. A damaged one may be. */
export function* waitersOf(
  source: { readonly store: Store; peek(id: string): RunRecord | undefined },
  id: string,
): Generator<string, void> {
  for (const dependent of source.store.waits.dependents.of(id)) {
    let isWaiting = true;
    try {
      const run = source.peek(dependent.id);
      isWaiting = run !== undefined && isWaitingFor(source.store, run, id);
    } catch (error) {
      if (!isRunDamage(error)) throw error;
    }
    if (isWaiting) yield dependent.id;
  }
}
