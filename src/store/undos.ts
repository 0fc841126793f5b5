import type { RunError } from '../contract/errors.js';
import type { ItemProgress } from '../rules/items.js';
import type { CallId } from '../rules/script/calls.js';
import type { Layer } from '../state/layers.js';
import type { State } from '../state/state.js';

/** An item of a `forEach`, or a branch of a `parallel`. */
export interface Piece {
  readonly index: number;
  readonly branch?: string | undefined;
}

/** What is known of work that its run went on without. */
export type Fate =
  /** `token` names the handler, which is lost unless this process began it. */
  | { readonly is: 'running'; readonly token: number; readonly piece?: Piece | undefined }
  /** `value` is a step's patch, or a call's value. */
  | { readonly is: 'succeeded'; readonly value: unknown }
  | { readonly is: 'pieces'; readonly ended: readonly (readonly [index: number, progress: ItemProgress])[] }
  | { readonly is: 'child'; readonly id: string; readonly hasUndo: boolean }
  /** It may have had its effect, but there is no result to undo it by. */
  | { readonly is: 'unknown'; readonly error: RunError }
  /** It failed, or another entry has been undone in its place. */
  | { readonly is: 'void' };

/** An entry of a run's stack of undos. Those of one step, pass and call are undone together, once. */
export interface Undo {
  readonly step: string;
  readonly pass: number;
  /** The run's own state after it: this layer, over these chunks. Format 1 has no chunks here. */
  readonly state: Layer;
  readonly chunks?: readonly number[];
  /** In a script: the call, the first place of its visit, and the retries before it. */
  readonly call?: CallId & { readonly from: number; readonly retries?: number; readonly slot?: string };
  /** For a `forEach` that was cut short: its list. */
  readonly itemsKey?: string | undefined;
  /** For a `parallel` that was cut short: what the patches of its earlier passes replaced. */
  readonly replaced?: State;
  /** Undefined for a step or a call that succeeded in its turn. */
  readonly fate?: Fate | undefined;
}

/** Which of a run's work a handler does. */
export interface Deed extends Partial<Undo> {
  readonly piece?: Piece | undefined;
}
