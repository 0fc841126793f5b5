import type { PublicState } from '../../contract/workflow.js';
import type { EmptyState, Flatten, IsAny, Merge, Under } from './state.js';

type NotPlainObject =
  | readonly unknown[]
  | Date
  | Uint8Array
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>
  | string
  | number
  | bigint;

/** `Omit` for each member of a union, keeping named keys beside an index signature. */
type Without<T, Dropped> = T extends unknown
  ? { [Key in keyof T as Key extends Dropped ? never : Key]: T[Key] }
  : never;

export type Inherited<State, Dropped, Inherits> = [Inherits] extends [true]
  ? Without<PublicState<State>, Dropped>
  : EmptyState;

/** What a child starts from when no `input` function builds it. One member for each kind of item. */
type ChildInput<Base, Item, PayloadKey extends string> = Item extends unknown
  ? Flatten<Merge<Merge<Base, Payload<Item, PayloadKey>>, { startItemIndex: number }>>
  : never;

// Branded ids are objects to the compiler, so primitives are ruled out first.
export type Payload<Item, PayloadKey extends string> = Item extends NotPlainObject
  ? Under<PayloadKey, Item>
  : Item extends object
    ? Item
    : Under<PayloadKey, Item>;

/** What an `input` function must return: the engine adds `startItemIndex` itself. */
export type BuiltInput<Input> = Without<Input, 'startItemIndex'>;

/** `unknown` when the child's `Input` is satisfied; otherwise a type that says why not in the error. */
export type InputCheck<Base, Item, PayloadKey extends string, Input> =
  IsAny<Item> extends true ? unknown : Satisfies<ChildInput<Base, Item, PayloadKey>, Input>;

export type Satisfies<Given, Input> = [Given] extends [NotWeak<Input>]
  ? unknown
  : { 'the child needs these input keys, which are absent or of another type': UnmetKey<Given, Input> };

type UnmetKey<Given, Input> = {
  [Key in keyof Input]-?: [Given] extends [NotWeak<Pick<Input, Key>>] ? never : Key;
}[keyof Input];

/** The compiler refuses an object that shares no key with a type of only optional keys. */
type NotWeak<Input> = Input & object;
