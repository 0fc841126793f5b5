import type { Layer } from '../state/layers.js';
import type { Rows } from './rows.js';

const stateKey = (key: string): string => `inherited/${key}`;
const heirsKey = (key: string): string => `heirs/${key}`;

/** The state that the children of one fan-out share. It goes when the last of them is pruned. */
export class InheritedStates {
  // Siblings are mostly read together, and any that are still in memory hold the layer anyway.
  readonly #cache = new Map<string, WeakRef<Layer>>();
  readonly #collected = new FinalizationRegistry<string>((key) => {
    if (this.#cache.get(key)?.deref() === undefined) this.#cache.delete(key);
  });

  constructor(private readonly rows: Rows) {}

  get(key: string): Layer {
    return this.#cache.get(key)?.deref() ?? this.#remember(key, this.rows.require<Layer>(stateKey(key)));
  }

  put(key: string, layer: Layer, heirs: number): void {
    this.rows.put(stateKey(key), layer);
    this.rows.put(heirsKey(key), heirs);
    this.#remember(key, layer);
  }

  addHeirs(key: string, count: number): void {
    const heirs = this.rows.require<number>(heirsKey(key)) + count;
    if (heirs > 0) {
      this.rows.put(heirsKey(key), heirs);
      return;
    }
    this.rows.delete(heirsKey(key));
    this.rows.delete(stateKey(key));
    this.#cache.delete(key);
  }

  #remember(key: string, layer: Layer): Layer {
    this.#cache.set(key, new WeakRef(layer));
    this.#collected.register(layer, key);
    return layer;
  }
}
