import type { Writes } from '../../../src/store/database.js';

import { Store } from '../../../src/store/store.js';

import { runsIn } from '../../support/commits.js';
import { ShownRun } from '../shown-run.js';
import type { Surroundings } from '../surroundings.js';

/** A run as one commit left it. */
export class Saved extends ShownRun {
  /** With one that is still undoing its steps. */
  get cancels(): number {
    return this.count('cancelled') + Number(!this.isFinished && this.record.kind === 'cancelling');
  }
}

export type Runs = ReadonlyMap<string, Saved>;

/** Follows the runs on disk from commit to commit. */
export class Ledger {
  readonly runs = new Map<string, Saved>();

  constructor(private readonly world: Surroundings) {}

  /** A store caches its counts, so each use has its own. */
  get store(): Store {
    return new Store(this.world.disk.open());
  }

  /** Gives the runs that the commit created. */
  landed(writes: Writes): Saved[] {
    const { store } = this;
    const created: Saved[] = [];
    for (const id of runsIn(writes, store, this.runs.keys())) {
      const [old, record] = [this.runs.get(id), store.runs.get(id)];
      if (record === undefined) {
        this.runs.delete(id);
        continue;
      }
      const run = new Saved(store, id);
      const isNew = old?.record.sequence !== record.sequence;
      if (isNew) created.push(run);
      this.runs.set(id, run);
      const events = run.timeline.slice(isNew ? 0 : old?.timeline.length);
      const what = events.map(([type, , step]) => `${type} ${step ?? ''}`).join(', ');
      this.world.note('saved', `${id} ${run.status} ${run.step ?? ''} [${what}]`);
    }
    return created;
  }

  /** The kinds of wide work that are saved half done. */
  sweepsUnderWay(): Set<string> {
    const { store } = this;
    const kinds = Array.from(store.intents.all(), ([, one]) => (one.kind === 'bulk' ? one.type : one.kind));
    const batches = store.batches.all().map(([, { isSealed }]) => (isSealed ? 'batch' : 'unsealed batch'));
    const ticks = [...store.schedules.all()].flatMap(([name, { queue }]) => [
      ...(queue.length > 0 ? ['queued ticks'] : []),
      ...(store.schedules.firstOwed(name) === undefined ? [] : ['owed ticks']),
    ]);
    const listing = [...store.schedules.all()].flatMap(([, row]) => row.backfills.map(() => 'listing ticks'));
    return new Set([...kinds, ...batches, ...ticks, ...listing]);
  }
}
