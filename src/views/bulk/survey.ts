import { unlessDamaged } from '../../rules/refusals.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { dependentsOf, downstreamOf } from '../downstream.js';
import type { RunSource } from '../source.js';
import type { Code } from '../way-back.js';
import { codeOf, type SkipCode } from './skipping.js';

/** What only a host with the workflows' code can tell. */
export interface Checks {
  readonly code: Code;
  /** Throws if the code refuses the call's command to this run. */
  checkCommand(run: RunRecord): Work;
}

export type Faults = Map<string, SkipCode>;
type RestsOn = (store: Store, run: RunRecord) => readonly string[];

/** A bulk call's matches, as they are sorted into those that go ahead and those that are skipped. It changes nothing. */
export class Survey {
  readonly skipped: Faults = new Map();

  constructor(
    readonly source: RunSource,
    readonly checks: Checks,
    /** Those that go ahead, so far. */
    readonly matches: Set<string>,
    /** The runs that the call has changed already, if it was begun without a survey. */
    readonly moved: readonly string[] = [],
  ) {}

  /** False if none of them was a match that goes ahead. */
  skip(faults: Iterable<readonly [string, SkipCode]>): boolean {
    const { size } = this.matches;
    for (const [id, code] of faults) if (this.matches.delete(id)) this.skipped.set(id, code);
    return this.matches.size < size;
  }

  /** Undefined for a damaged run too. */
  peek(id: string): RunRecord | undefined {
    return unlessDamaged(() => this.source.peek(id));
  }

  /** The runs that the check refuses. */
  *faultsAmong(ids: Iterable<string>, check: (run: RunRecord) => Work<unknown>): Work<Faults> {
    const faults: Faults = new Map();
    for (const id of ids) {
      try {
        const run = this.source.peek(id);
        if (run) yield* check(run);
      } catch (error) {
        faults.set(id, codeOf(error));
      }
      yield;
    }
    return faults;
  }

  /** The runs that rest on the roots. One that a damaged run has waited for gets a fault. */
  *downstreamOf(roots: readonly string[], restsOn: RestsOn, faults: Faults): Work<string[]> {
    const { source } = this;
    const { store, decoder } = source;
    const damaged = new Set<string>();
    const ids = yield* downstreamOf(
      {
        store,
        decoder,
        peek: (id) =>
          unlessDamaged(
            () => source.peek(id),
            () => damaged.add(id),
          ),
      },
      roots,
      (_, run) =>
        unlessDamaged(
          () => restsOn(store, run),
          () => damaged.add(run.id),
        ) ?? [],
    );
    for (const id of damaged.size > 0 ? [...roots, ...ids] : [])
      for (const dependent of dependentsOf(store, id))
        yield void (damaged.has(dependent) && faults.set(id, 'store_corrupt'));
    return ids;
  }

  /** The runs that `links` gives for this one, or none if it is damaged. */
  linksOf(id: string, links: RestsOn): readonly string[] {
    const run = this.peek(id);
    return (run && unlessDamaged(() => links(this.source.store, run))) ?? [];
  }
}

/** Gives each fault to the runs that `next` leads to from there, however far. */
export function* spread(faults: Faults, next: (id: string) => Iterable<string>): Work {
  for (const [id, code] of faults) {
    for (const other of next(id)) yield void (faults.has(other) || faults.set(other, code));
    yield;
  }
}
