import { hash } from 'node:crypto';
import { StepFailure } from '../../rules/failure.js';
import type { HandlerIdentity } from '../../rules/identity.js';
import type { Registry } from '../../rules/registry.js';
import { admitObject } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { StreamEntry, StreamHead } from '../../store/streams.js';
import type { Commits } from '../runs/commits.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Scheduler } from '../scheduler.js';
import type { StreamReaders } from './readers.js';
import { VoidChunks } from './void-chunks.js';

// Half of the scheduler's budget, so that producers leave room for other work.
const MAX_UNSAVED = { rows: 1024, bytes: 512 * 1024 };
// A chunk costs a row in each feed, and a workflow that starts itself has no end of ancestors.
const MAX_FEEDS = 8;
const ROOM = Promise.resolve();

interface Parts {
  readonly store: Store;
  readonly registry: Registry;
  readonly scheduler: Scheduler;
  readonly runs: WorkingSet;
  readonly commits: Commits;
  readonly readers: StreamReaders;
}

/** The `source` of a handler's chunks. */
export function sourceName(
  id: string,
  { step, alias = step, pass, role }: Omit<HandlerIdentity, 'attempt'>,
): string {
  return hash('sha256', JSON.stringify([id, alias, pass, role]), 'base64url').slice(0, 16);
}

/** Puts what handlers emit into the next commit. Their runs are in memory, since they hold claims. */
export class StreamWriter {
  /** What the producers share that wait for the same commit. */
  readonly #holds = new Map<number, { readonly saved: Promise<void>; release(): void }>();
  readonly #voidChunks: VoidChunks;

  constructor(private readonly parts: Parts) {
    this.#voidChunks = new VoidChunks(parts);
  }

  get isStopped(): boolean {
    return this.parts.scheduler.phase === 'stopped';
  }

  /** Throws a `StepFailure` for a chunk that it refuses. Resolves when there is room for more. */
  emit(run: Run, step: string, name: string, data: unknown): Promise<void> {
    const { store, registry, commits } = this.parts;
    const { record } = run;
    const { limits } = run.program ?? registry;
    const { values, sizeBytes } = admitObject('the emitted chunk', { data }, limits);
    const head = store.streams.head(record.id) ?? this.#begin(record);
    if (head.sizeBytes + sizeBytes > limits.maxStreamBytes) {
      const problem = `the run's stream would be larger than maxStreamBytes (${limits.maxStreamBytes}).`;
      throw new StepFailure('limit_exceeded', problem);
    }
    const source = store.streams.source(record.id, name) ?? { voidBefore: 0, first: 0, sizeBytes: 0 };
    const position = this.#append(record, head, ['data', step, name, values.data, sizeBytes]);
    head.sizeBytes += sizeBytes;
    source.sizeBytes += sizeBytes;
    source.first ||= position;
    store.streams.putSource(record.id, name, source);
    if (!record.hasEmitted) {
      record.hasEmitted = true;
      commits.markDirty(run);
    }
    return commits.rows < MAX_UNSAVED.rows && commits.rowBytes < MAX_UNSAVED.bytes ? ROOM : this.#hold();
  }

  /** Voids what the handler emitted when it last ran, if anything. */
  reset({ record }: Pick<Run, 'record'>, step: string, name: string): void {
    const { streams } = this.parts.store;
    const source = streams.source(record.id, name);
    if (!source?.first) return;
    const head = streams.head(record.id) ?? this.#begin(record);
    const voidBefore = this.#append(record, head, ['reset', step, name, source.first]);
    head.sizeBytes -= source.sizeBytes;
    streams.putSource(record.id, name, { voidBefore, first: 0, sizeBytes: 0 });
    this.#voidChunks.add(record, source.first, voidBefore);
  }

  /** For a rerun: voids the handlers that began to emit between those positions, but for the ones that are kept. */
  *voidBetween(
    id: string,
    from: number,
    to: number,
    kept: readonly Omit<HandlerIdentity, 'attempt'>[],
  ): Work {
    const { store, runs } = this.parts;
    const spared = new Set(kept.map((handler) => sourceName(id, handler)));

    for (const name of store.streams.sourceNames(id)) {
      const first = store.streams.source(id, name)?.first ?? 0;
      const entry =
        first > from && first <= to && !spared.has(name)
          ? store.streams.entriesAfter(id, first - 1, 1)[0]?.value
          : undefined;
      if (entry) this.reset({ record: runs.require(id) }, entry[1], name);
      yield;
    }
  }

  /** For an engine that has stopped: no commit will come. */
  releaseAll(): void {
    for (const { release } of this.#holds.values()) release();
  }

  #append(record: RunRecord, head: StreamHead, entry: StreamEntry): number {
    const { store, scheduler, commits, readers } = this.parts;
    const position = ++store.head.sequence;
    store.streams.append(record, head, position, entry);
    readers.touch(record.sequence);
    for (const feed of head.feeds) readers.touch(feed);
    // A reader may be waiting in another process, where nobody can see it.
    commits.hurry();
    scheduler.wake();
    return position;
  }

  /** The runs above it get heads too, which fixes their feeds whatever is pruned later. */
  #begin(record: RunRecord): StreamHead {
    const { store, runs, readers } = this.parts;
    const line = [{ id: record.id, sequence: record.sequence }];
    let head: StreamHead | undefined;
    for (let child = record; head === undefined && child.parentId !== undefined; ) {
      const parent = runs.peekSound(child.parentId);
      // A later run under the id of a pruned parent is no relation.
      if (parent === undefined || parent.sequence > child.sequence) break;
      head = store.streams.head(parent.id);
      if (head === undefined) line.push({ id: parent.id, sequence: parent.sequence });
      child = parent;
    }
    for (const { id, sequence } of line.reverse()) {
      const above = head?.feeds ?? [];
      head = { feeds: above.length < MAX_FEEDS ? [...above, sequence] : above, count: 0, sizeBytes: 0 };
      store.streams.putHead(id, head);
      readers.touch(sequence);
    }
    return head as StreamHead;
  }

  #hold(): Promise<void> {
    const { commits } = this.parts;
    const number = commits.begunCount;
    const known = this.#holds.get(number);
    if (known) return known.saved;
    let release!: () => void;
    const saved = new Promise<void>((resolve) => {
      release = () => {
        this.#holds.delete(number);
        resolve();
      };
    });
    this.#holds.set(number, { saved, release });
    commits.whenSaved(release);
    return saved;
  }
}
