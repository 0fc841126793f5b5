import type { PublicState } from '../../contract/workflow.js';
import type { ItemAt } from './for-each.js';
import type { BoundIfGeneric, IfGeneric, Verdict } from './generic.js';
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

type Inherited<State, Dropped, Inherits> = [Inherits] extends [true]
  ? Without<PublicState<State>, Dropped>
  : EmptyState;

/** What a child starts from when no `input` function builds it. One member for each kind of item. */
type ChildInput<Base, Item, PayloadKey extends string> = Item extends unknown
  ? Flatten<Merge<Merge<Base, Payload<Item, PayloadKey>>, { startItemIndex: number }>>
  : never;

// Branded ids are objects to the compiler, so primitives are ruled out first.
export type Payload<Item, PayloadKey> = Item extends NotPlainObject
  ? Under<PayloadKey, Item>
  : Item extends object
    ? Item
    : Under<PayloadKey, Item>;

/** What an `input` function must return: the engine adds `startItemIndex` itself. */
export type BuiltInput<Input> = Without<Input, 'startItemIndex'> | IfGeneric<Input, Input>;

/** `unknown` when the child's `Input` is satisfied; otherwise a type that says why not in the error. */
export type StartCheck<State, How extends Handover, Input> =
  ItemsSatisfy<State, How, Input> | StartVerdict<BoundIfGeneric<State>, How, Input>['accepts'];

/** The options that decide what each child starts from. */
type Handover = { itemsKey: unknown; resultKey: unknown; payloadKey: string; inheritState: unknown };

type StartVerdict<State, How extends Handover, Input> = State extends unknown
  ? Verdict<ItemsSatisfy<State, How, Input>>
  : never;

type ItemsSatisfy<State, How extends Handover, Input, Item = ItemAt<State, How['itemsKey']>> =
  IsAny<Item> extends true
    ? unknown
    : Satisfies<
        ChildInput<
          Inherited<State, How['itemsKey'] | How['resultKey'], How['inheritState']>,
          Item,
          How['payloadKey']
        >,
        Input
      >;

/** The same for a child that starts from the public state alone. */
export type RunCheck<State, Input> =
  Satisfies<PublicState<State>, Input> | RunVerdict<BoundIfGeneric<State>, Input>['accepts'];

type RunVerdict<State, Input> = State extends unknown ? Verdict<Satisfies<PublicState<State>, Input>> : never;

type Satisfies<Given, Input> = [Given] extends [NotWeak<Input>]
  ? unknown
  : { 'the child needs these input keys, which are absent or of another type': UnmetKey<Given, Input> };

type UnmetKey<Given, Input> = {
  [Key in keyof Input]-?: [Given] extends [NotWeak<Pick<Input, Key>>] ? never : Key;
}[keyof Input];

/** The compiler refuses an object that shares no key with a type of only optional keys. */
type NotWeak<Input> = Input & object;
