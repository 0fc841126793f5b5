import type { Work } from '../rules/work.js';
import { blamedCallKeys, dependencyListsOf } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import type { WaitEnd } from '../store/wait.js';
import type { RunSource } from './source.js';

/** A wait that has ended, with the runs whose outcomes it took or lacked. */
export interface Use extends Omit<WaitEnd, 'used'> {
  readonly number: number;
  readonly used: readonly string[];
}

// What a run with more links than this has used is read once, and not once for each link.
const FEW_LINKS = 16;

/** Those that still hold, oldest first: not a failure that a retry has since waited again for. */
export function usesOf({ waits }: Store, run: RunRecord): Use[] {
  const uses = new Map<string, Use>();
  for (let number = 0; number < run.waitCount; number++) {
    const end = waits.get(run, number)?.end;
    const isRetried =
      !end?.isMet && end?.call === undefined && (run.status !== 'failed' || number < run.waitCount - 1);
    if (end === undefined || isRetried) continue;
    const used = end.used ?? (waits.listOf(run, number) as readonly string[]);
    uses.set(`${end.tick} ${end.call}`, { ...end, number, used });
  }
  return [...uses.values()];
}

/** The runs whose results this one used, or failed for want of. Nothing brings back a cancelled run. */
export function usedBy(store: Store, run: RunRecord): readonly string[] {
  if (run.status === 'cancelled' || run.kind === 'cancelling') return [];
  const used = usesOf(store, run).flatMap((use) => use.used);
  // An upgraded store may not remember its waits.
  return run.waitCount === 0 ? blamedBy(store, run) : used;
}

/** The runs that a failed run failed because of. */
function blamedBy(store: Store, run: RunRecord): readonly string[] {
  if (run.status !== 'failed') return [];
  const keys = blamedCallKeys(store, run);
  const lacked = usesOf(store, run).filter(
    ({ isMet, call }) => !isMet && (call === undefined || keys.has(call)),
  );
  const named = run.kind === 'script' ? [] : (run.error?.dependencies ?? []);
  return [...lacked.flatMap(({ used }) => used), ...named.map(({ id }) => id)];
}

/** The same for a retry, which cannot bring back a run whose steps have been undone. */
export function blamedUnlessUndone(store: Store, run: RunRecord): readonly string[] {
  return run.wasCompensated ? [] : blamedBy(store, run);
}

/** The runs that wait or waited for this one.  */
export function* dependentsOf({ waits }: Store, id: string): Generator<string, void> {
  for (const dependent of waits.dependents.of(id)) yield dependent.id;
}

/** The runs that `restsOn` links to the roots, however far. Each comes after those of them that it waited for. */
export function* downstreamOf(
  source: RunSource,
  roots: readonly string[],
  restsOn: (store: Store, run: RunRecord) => readonly string[],
): Work<string[]> {
  const { store } = source;
  const wide = new Map<string, ReadonlySet<string>>();
  const rests = (id: string, upstream: string): boolean => {
    const known = wide.get(id);
    if (known) return known.has(upstream);
    const run = source.peek(id);
    const ids = run ? restsOn(store, run) : [];
    if (ids.length > FEW_LINKS || (run?.waitCount ?? 0) > FEW_LINKS || (run && isWide(store, run)))
      wide.set(id, new Set(ids));
    return ids.includes(upstream);
  };
  const passedOver = new Set<string>();
  const found = yield* inOrder(store, roots, (id, upstream) => rests(id, upstream) || !passedOver.add(id));
  if (!found.some((id) => passedOver.has(id))) return found;
  // A wait blames only the first failure that it met. Were it to go ahead of the others, it would fail on those.
  const members = new Set(found);
  return yield* inOrder(store, roots, (id) => members.has(id));
}

function* inOrder(
  store: Store,
  roots: readonly string[],
  follows: (id: string, upstream: string) => boolean,
): Work<string[]> {
  const seen = new Set(roots);
  const finished: string[] = [];
  for (const root of roots) {
    const path = [{ id: root, left: dependentsOf(store, root) }];
    for (let last = path.at(-1); last; last = path.at(-1)) {
      yield;
      const { done, value: next } = last.left.next();
      if (done && path.pop() && path.length > 0) finished.push(last.id);
      if (done || seen.has(next) || !follows(next, last.id)) continue;
      seen.add(next);
      path.push({ id: next, left: dependentsOf(store, next) });
    }
  }
  return finished.reverse();
}

function isWide(store: Store, run: RunRecord): boolean {
  return run.status === 'failed' && dependencyListsOf(store, run).some(({ ids }) => ids.length > FEW_LINKS);
}
