import type { RunError } from '../../contract/errors.js';
import type { Merge, Under, ValueAt } from './state.js';

export type Items = readonly unknown[];

// The list of a generic state counts as `unknown`. Its item must not come to `never`, which fits anything.
export type ItemAt<State, Key> =
  ValueAt<State, Key> extends infer List ? (List extends Items ? List[number] : List) : never;

export type AfterForEach<State, ItemsKey, Output, Key> = Merge<
  State,
  Under<Key, ForEachResult<ItemAt<State, ItemsKey>, Awaited<Output>>>
>;

/** What `forEach` stores. Both lists are in item order. */
export interface ForEachResult<Item, Output> {
  total: number;
  succeeded: number;
  failed: number;
  /** The first item to succeed. Undefined when none did. */
  winner: { index: number; item: Item; output: Output } | undefined;
  results: { index: number; item: Item; output: Output }[];
  failures: { index: number; item: Item; error: RunError }[];
}
