import type { Work } from '../../rules/work.js';
import type { Store } from '../../store/store.js';
import type { StreamHead, StreamOwner } from '../../store/streams.js';
import type { Commits } from '../runs/commits.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';

interface Parts {
  readonly store: Store;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly commits: Commits;
}

/**
 * Deletes void chunks, so that a handler which keeps failing does not fill the disk. It saves no intent: readers
 * pass over what a crash leaves, and that goes with the run.
 */
export class VoidChunks {
  /** By a run's sequence number, the positions that its next pass covers. Many resets share one. */
  readonly #due = new Map<number, { from: number; to: number } | undefined>();

  constructor(private readonly parts: Parts) {}

  add({ id, sequence }: StreamOwner, from: number, to: number): void {
    if (!this.#due.has(sequence)) this.parts.scheduler.sweep(() => this.#sweep({ id, sequence }));
    this.#due.set(sequence, { from: Math.min(from, this.#due.get(sequence)?.from ?? from), to });
  }

  *#sweep(owner: StreamOwner): Work {
    const { runs, commits } = this.parts;
    for (let span = this.#due.get(owner.sequence); span; span = this.#due.get(owner.sequence)) {
      this.#due.set(owner.sequence, undefined);
      // Until then a crash would bring them back to life.
      yield (resume) => commits.whenSaved(resume);
      yield* runs.damaged.unlessMetIn(this.#pass(owner, span.from, span.to));
    }
    this.#due.delete(owner.sequence);
  }

  *#pass(owner: StreamOwner, from: number, to: number): Work {
    const { store, runs } = this.parts;
    const { streams } = store;
    const { id } = owner;
    for (const position of streams.positions(id, from - 1)) {
      // It may have been pruned meanwhile.
      if (position >= to || runs.peek(id)?.sequence !== owner.sequence) return;
      const entry = streams.entry(id, position);
      if (entry?.[0] === 'data' && position < (streams.source(id, entry[2])?.voidBefore ?? 0))
        streams.remove(owner, streams.head(id) as StreamHead, position);
      yield;
    }
  }
}
