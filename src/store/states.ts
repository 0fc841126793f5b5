import type { IdHolder } from '../rules/taken-ids.js';
import { groupLayers, splitValues } from '../state/chunks.js';
import { fingerprint } from '../state/fingerprint.js';
import { holdsAt } from '../state/identical.js';
import { EMPTY_LAYER, type Layer, mergeLayers, overlay } from '../state/layers.js';
import { sizeOf } from '../state/measure.js';
import { withAlike } from './alike.js';
import type { InheritedStates } from './inherited.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import { NO_CHUNKS, type RunRecord } from './run-record.js';

interface Piece extends Layer {
  /** It has one key, and holds what has been appended to the list that earlier chunks have under that. */
  readonly isAppendix?: true;
}

/** Some keys of a run's state, in a row of their own. Only an appendix has a key that another chunk has too. */
export interface Chunk extends Piece {
  readonly number: number;
}

/** A run's own state at some moment: its chunks, with `recent` laid over them. */
export type OwnState = Pick<RunRecord, 'chunks' | 'recent'>;

// Their numbers are written with the record, at every change.
const MAX_CHUNKS = 256;

/** Keeps large states in pieces, so that a change writes what changed. */
export class States {
  readonly #parts: Part<Piece>;

  constructor(
    rows: Rows,
    private readonly inherited: InheritedStates,
  ) {
    this.#parts = new Part<Piece>(rows, 'bulk', { pack: withAlike });
  }

  chunksOf(id: string, { chunks }: OwnState): Chunk[] {
    return chunks.map((number) => ({ ...this.#parts.require(id, indexOf(number)), number }));
  }

  /** The keys that the run itself wrote, or was given as input. */
  ownOf(run: RunRecord, own: OwnState = run, chunks: readonly Chunk[] = this.chunksOf(run.id, own)): Layer {
    return chunks.length === 0 ? own.recent : mergeLayers([joined(chunks), own.recent]);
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

  /** What a dispatch that names the run's id is compared with. */
  ownerOfId(run: RunRecord): IdHolder;
  ownerOfId(run: RunRecord | undefined): IdHolder | undefined;
  ownerOfId(run: RunRecord | undefined): IdHolder | undefined {
    if (run === undefined) return undefined;
    const { workflow, inputDigest } = run;
    return typeof inputDigest === 'object'
      ? new LargeInput(this, run, inputDigest)
      : { workflow, inputDigest };
  }

  /** Moves the record's `recent` keys into its chunks, and gives the chunks that it then has. */
  fold(run: RunRecord, before: readonly Chunk[]): Chunk[] {
    const unplaced = new Map(Object.entries(run.recent.values));
    let kept = before;
    for (const [key, value] of unplaced) {
      const grown = this.#grow(run, kept, key, value);
      if (grown) unplaced.delete(key);
      kept = grown ?? kept;
    }
    const stale = kept.filter((chunk) => chunk.isAppendix && unplaced.has(keyOf(chunk)));
    this.#replace(run, stale, []);
    let chunks = kept.flatMap((chunk) => {
      if (chunk.isAppendix) return stale.includes(chunk) ? [] : chunk;
      const changes = [...unplaced].filter(([key]) => Object.hasOwn(chunk.values, key));
      if (changes.length === 0) return chunk;
      for (const [key] of changes) unplaced.delete(key);
      return this.#replace(run, [chunk], splitValues({ ...chunk.values, ...Object.fromEntries(changes) }));
    });
    chunks.push(...this.#replace(run, [], splitValues(Object.fromEntries(unplaced))));
    if (chunks.length > MAX_CHUNKS)
      chunks = groupLayers(this.#withoutAppendices(run, chunks)).flatMap((group) =>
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

  /** Undefined unless the key has a chunk to itself, whose list the value begins with. Then only the rest is written. */
  #grow(run: RunRecord, chunks: readonly Chunk[], key: string, value: unknown): Chunk[] | undefined {
    const pieces = Array.isArray(value) ? chunks.filter(({ values }) => Object.hasOwn(values, key)) : [];
    let length = 0;
    let count = 0;
    for (const { values } of pieces) {
      const members = values[key];
      if (
        !Array.isArray(members) ||
        Object.keys(values).length > 1 ||
        !holdsAt(value as unknown[], length, members)
      )
        break;
      length += members.length;
      count++;
    }
    if (count === 0) return undefined;
    let rest = (value as unknown[]).slice(length);
    // A piece takes in those before it that are no longer, so that they stay few.
    for (
      let last = pieces[count - 1]?.values[key] as unknown[];
      count > 1 && last.length <= rest.length;
      last = pieces[count - 1]?.values[key] as unknown[]
    ) {
      rest = last.concat(rest);
      count--;
    }
    const old = pieces.slice(count);
    const values = { [key]: rest };
    const appendix =
      rest.length > 0 ? [{ values, sizeBytes: sizeOf(values), isAppendix: true } as const] : [];
    return [...chunks.filter((chunk) => !old.includes(chunk)), ...this.#replace(run, old, appendix)];
  }

  #withoutAppendices(run: RunRecord, chunks: readonly Chunk[]): Chunk[] {
    const grown = new Set(chunks.filter(({ isAppendix }) => isAppendix).map(keyOf));
    return chunks.flatMap((chunk) => {
      if (chunk.isAppendix || !grown.has(keyOf(chunk))) return chunk.isAppendix ? [] : chunk;
      const pieces = chunks.filter((other) => keyOf(other) === keyOf(chunk));
      return this.#replace(run, pieces, [joined(pieces)]);
    });
  }

  #replace(run: RunRecord, old: readonly Chunk[], layers: readonly Piece[]): Chunk[] {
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

class LargeInput implements IdHolder {
  readonly workflow: string;

  constructor(
    private readonly states: States,
    private readonly run: RunRecord,
    private readonly chunks: readonly number[],
  ) {
    this.workflow = run.workflow;
  }

  get inputDigest(): string {
    return fingerprint(this.states.ownOf(this.run, { chunks: this.chunks, recent: EMPTY_LAYER }).values);
  }
}

const keyOf = ({ values }: Piece): string => Object.keys(values)[0] as string;

function joined(pieces: readonly Piece[]): Layer {
  const values: Record<string, unknown> = {};
  let sizeBytes = 0;
  for (const piece of pieces) {
    const key = piece.isAppendix && keyOf(piece);
    if (key === undefined) Object.assign(values, piece.values);
    else values[key] = (values[key] as unknown[]).concat(piece.values[key]);
    sizeBytes += piece.sizeBytes;
  }
  return { values, sizeBytes };
}

// Most states have one chunk, which needs no number.
function indexOf(number: number): number | undefined {
  return number === 0 ? undefined : number;
}
