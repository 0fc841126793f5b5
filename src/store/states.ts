import { groupLayers, splitValues } from '../state/chunks.js';
import { EMPTY_LAYER, type Layer, mergeLayers, overlay } from '../state/layers.js';
import type { InheritedStates } from './inherited.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import { NO_CHUNKS, type RunRecord } from './run-record.js';

/** Some keys of a run's state, in a row of their own. No key is in two of a state's chunks. */
export interface Chunk extends Layer {
  readonly number: number;
}

/** A run's own state at some moment: its chunks, with `recent` laid over them. */
export type OwnState = Pick<RunRecord, 'chunks' | 'recent'>;

// Their numbers are written with the record, at every change.
const MAX_CHUNKS = 256;

/** Keeps large states in pieces, so that a change writes what changed. */
export class States {
  readonly #parts: Part<Layer>;

  constructor(
    rows: Rows,
    private readonly inherited: InheritedStates,
  ) {
    this.#parts = new Part(rows, 'bulk');
  }

  chunksOf(id: string, { chunks }: OwnState): Chunk[] {
    return chunks.map((number) => ({ ...this.#parts.require(id, indexOf(number)), number }));
  }

  /** The keys that the run itself wrote, or was given as input. */
  ownOf(run: RunRecord, own: OwnState = run, chunks: readonly Chunk[] = this.chunksOf(run.id, own)): Layer {
    return chunks.length === 0 ? own.recent : mergeLayers([...chunks, own.recent]);
  }

  of(run: RunRecord, own: Layer = this.ownOf(run)): Layer {
    return run.inherited === undefined ? own : overlay(this.inherited.get(run.inherited, run.id), own);
  }

  sharedBytesOf({ id, inherited }: RunRecord): number {
    return inherited === undefined ? 0 : this.inherited.sharedBytesOf(inherited, id);
  }

  /** The run's present chunks stay as they are until it is pruned. */
  pin(run: RunRecord): OwnState {
    run.pinnedChunks = run.chunkCount;
    return { chunks: run.chunks, recent: run.recent };
  }

  /** Moves the record's `recent` keys into its chunks, and gives the chunks that it then has. */
  fold(run: RunRecord, before: readonly Chunk[]): Chunk[] {
    const unplaced = new Map(Object.entries(run.recent.values));
    let chunks = before.flatMap((chunk) => {
      const changes = [...unplaced].filter(([key]) => Object.hasOwn(chunk.values, key));
      if (changes.length === 0) return chunk;
      for (const [key] of changes) unplaced.delete(key);
      return this.#replace(run, [chunk], splitValues({ ...chunk.values, ...Object.fromEntries(changes) }));
    });
    chunks.push(...this.#replace(run, [], splitValues(Object.fromEntries(unplaced))));
    if (chunks.length > MAX_CHUNKS)
      chunks = groupLayers(chunks).flatMap((group) =>
        group.length === 1 ? group : this.#replace(run, group, [mergeLayers(group)]),
      );
    run.chunks = chunks.map(({ number }) => number);
    run.recent = EMPTY_LAYER;
    return chunks;
  }

  /** Leaves the run with no keys of its own. */
  clear(run: RunRecord): void {
    for (const number of run.chunks) if (number >= run.pinnedChunks) this.deleteChunk(run.id, number);
    run.chunks = NO_CHUNKS;
    run.recent = EMPTY_LAYER;
  }

  deleteChunk(id: string, number: number): void {
    this.#parts.delete(id, indexOf(number));
  }

  #replace(run: RunRecord, old: readonly Chunk[], layers: readonly Layer[]): Chunk[] {
    const [first] = old;
    // A handler that returns its whole state changes little of it.
    if (first && layers.length === 1 && this.#parts.holds(run.id, layers[0] as Layer, indexOf(first.number)))
      return [first];
    const free = old.map(({ number }) => number).filter((number) => number >= run.pinnedChunks);
    const chunks = layers.map((layer) => {
      const number = free.shift() ?? run.chunkCount++;
      this.#parts.put(run.id, layer, indexOf(number));
      return { ...layer, number };
    });
    for (const number of free) this.deleteChunk(run.id, number);
    return chunks;
  }
}

// Most states have one chunk, which needs no number.
function indexOf(number: number): number | undefined {
  return number === 0 ? undefined : number;
}
