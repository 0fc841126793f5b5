import type { Dependencies, ListedDependencies } from '../../rules/dependencies.js';
import { originalName } from '../../rules/identity.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
import type { WaitEnd } from '../../store/wait.js';
import { type Pin, pinKey } from '../../store/waits.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';

interface Parts {
  readonly store: Store;
  readonly runs: WorkingSet;
}

/** Read once for each pass, since a script may have many waits. */
const knownPins = new WeakMap<Run, { pass: number; pins: ReadonlyMap<string, Pin> | undefined }>();

/** `call` is the key of a script's call. */
function pinOf({ waits }: Store, run: Run, call: string | undefined): Pin | undefined {
  const { id, sentBack, context, aliases, step } = run.record;
  if (sentBack === undefined) return undefined;
  const known = knownPins.get(run);
  const pins = known?.pass === context.pass ? known.pins : waits.pins.get(id);
  knownPins.set(run, { pass: context.pass, pins });
  return pins?.get(pinKey(originalName(aliases, step as string), call));
}

/** The child that the wait keeps, if the run has been sent back for its new result. */
export function pinnedChild(store: Store, run: Run, call?: string): string | undefined {
  const pin = pinOf(store, run, call);
  return pin?.childPass === run.record.context.pass
    ? store.waits.listOf(run.record, pin.list)?.[0]
    : undefined;
}

/** After a rerun upstream, a wait for the same runs is for the same winners, as long as none of them has failed. */
export function* withPinnedWinners(
  { store, runs }: Parts,
  run: Run,
  listed: ListedDependencies,
  call?: string,
): Work<ListedDependencies> {
  const { list = 0, winners } = pinOf(store, run, call) ?? {};
  const before = winners && store.waits.listOf(run.record, list);
  if (
    !winners ||
    before?.length !== listed.ids.length ||
    before.some((id, index) => id !== listed.ids[index])
  )
    return listed;
  const settles = listed.mode === 'settled';
  for (const id of settles ? [] : winners) {
    const status = runs.peek(id)?.status ?? 'failed';
    if (status === 'failed' || status === 'cancelled') return listed;
    yield;
  }
  return {
    ...listed,
    ids: winners,
    mode: settles ? 'settled' : 'all',
    quorum: undefined,
    allIds: listed.ids,
  };
}

/** Gathers the runs that a wait ends with, and remembers them. */
export class WaitUse {
  readonly #used: string[] = [];
  #firstChild: number | undefined;

  constructor(private readonly waiter: RunRecord) {}

  add(id: string, record: RunRecord | undefined): void {
    this.#used.push(id);
    if (record?.parentId === this.waiter.id)
      this.#firstChild = Math.min(this.#firstChild ?? Infinity, record.sequence);
  }

  includesAny(ids: ReadonlySet<string>): boolean {
    return ids.size > 0 && this.#used.some((id) => ids.has(id));
  }

  save(
    { history, waits, head }: Store,
    dependencies: Dependencies,
    how: Pick<WaitEnd, 'call' | 'isMet' | 'isChild'>,
  ): void {
    const { waiter } = this;
    const { ids, mode, allIds } = dependencies;
    const visit = history.current(waiter);
    const isPartial = this.#used.length < (allIds ?? ids).length;
    const end: WaitEnd = {
      tick: visit ? tickOf(waiter, visit) : 0,
      step: originalName(waiter.aliases, waiter.step as string),
      used: isPartial ? this.#used : undefined,
      hasWinners: how.isMet && (isPartial || allIds !== undefined || mode === 'any' || mode === 'quorum'),
      order: head.order,
      firstChild: this.#firstChild,
      call: how.call,
      isMet: how.isMet,
      isChild: how.isChild,
    };
    // Every wait has the key already, so the copy keeps its shape.
    const ended: Dependencies & { end?: WaitEnd } = { ...dependencies };
    ended.end = end;
    waits.put(waiter, ended);
  }
}
