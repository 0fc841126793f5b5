import type { Layer } from '../state/layers.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

const SMALL_BYTES = 16_384;

/** The state that the children of one fan-out share. It goes when the last of them is pruned. */
export class InheritedStates {
  // Siblings are mostly read together, and any that are still in memory hold the layer anyway.
  readonly #cache = new Map<string, WeakRef<Layer>>();
  readonly #collected = new FinalizationRegistry<string>((key) => {
    if (this.#cache.get(key)?.deref() === undefined) this.#cache.delete(key);
  });

  readonly #textBytes = new WeakMap<Layer, number>();

  readonly #layers: Table<Layer>;
  readonly #heirs: Table<number>;

  constructor(rows: Rows) {
    this.#layers = new Table(rows, 'inherited');
    this.#heirs = new Table(rows, 'heirs');
  }

  /** A bad row is reported as damage to the heir that asks for it. */
  get(key: string, heir: string): Layer {
    return this.#cache.get(key)?.deref() ?? this.#remember(key, this.#layers.require(key, heir));
  }

  /** Each heir's handler may copy the layer, but not its text. So of that, an heir pays for only its share. */
  sharedBytesOf(key: string, heir: string): number {
    const layer = this.get(key, heir);
    if (layer.sizeBytes < SMALL_BYTES) return 0;
    const textBytes = this.#textBytes.get(layer) ?? textLengthOf(layer.values);
    this.#textBytes.set(layer, textBytes);
    return Math.floor(textBytes * (1 - 1 / (this.#heirs.getIfSound(key) ?? 1)));
  }

  put(key: string, layer: Layer, heirs: number): void {
    this.#layers.put(key, layer);
    this.#heirs.put(key, heirs);
    this.#remember(key, layer);
  }

  addHeirs(key: string, count: number): void {
    const known = this.#heirs.getIfSound(key);
    // Without its count, the layer has to stay.
    if (known === undefined) return;
    const heirs = known + count;
    if (heirs > 0) {
      this.#heirs.put(key, heirs);
      return;
    }
    this.#heirs.delete(key);
    this.#layers.delete(key);
    this.#cache.delete(key);
  }

  #remember(key: string, layer: Layer): Layer {
    this.#cache.set(key, new WeakRef(layer));
    this.#collected.register(layer, key);
    return layer;
  }
}

function textLengthOf(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return 0;
  return Object.values(value).reduce((sum: number, member) => sum + textLengthOf(member), 0);
}
