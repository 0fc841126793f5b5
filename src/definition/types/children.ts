import type { RunId } from '../../contract/ids.js';
import type { AnyWorkflow, InputOf, PublicState, StateOf } from '../../contract/workflow.js';
import type { Workflow } from '../types.js';
import type { ItemAt, Items } from './for-each.js';
import type { ChildOptions, OnTimeout, StartOptions } from './options.js';
import type { BuiltInput, Inherited, InputCheck, Satisfies } from './start.js';
import type { KeyHolding, Merge, Under } from './state.js';
import type { AfterWaitForOne, Group } from './wait.js';

/** A child given by its registered name has no types. */
type ChildId<Child> = Child extends AnyWorkflow ? RunId<StateOf<Child>> : string;
type InputOfChild<Child> = Child extends AnyWorkflow ? InputOf<Child> : object;

export type StartMethod<
  Input extends object,
  State,
  Groups,
  DefaultKey extends string,
  DefaultPayloadKey extends string,
> = <
  ItemsKey extends KeyHolding<State, Items>,
  Child extends AnyWorkflow | string,
  Key extends string = DefaultKey,
  Name extends string | undefined = undefined,
  PayloadKey extends string = DefaultPayloadKey,
  Inherits extends boolean = true,
  // Which options were written. Unlike the type of `input`, this is known before `child` is checked.
  Written extends keyof StartOptions = never,
>(
  itemsKey: ItemsKey,
  child: Child &
    NoInfer<
      'input' extends Written
        ? unknown
        : InputCheck<
            Inherited<State, ItemsKey | Key, Inherits>,
            ItemAt<State, ItemsKey>,
            PayloadKey,
            InputOfChild<Child>
          >
    >,
  options?: StartOptions<
    State,
    ItemAt<State, ItemsKey>,
    NoInfer<BuiltInput<InputOfChild<Child>>>,
    Key,
    Name,
    PayloadKey,
    Inherits
  > & {
    [Option in Written]?: unknown;
  },
) => Workflow<Input, Merge<State, Under<Key, ChildId<Child>[]>>, Groups | Group<Name, ChildId<Child>>>;

export type RunMethod<Input extends object, State, Groups> = <
  Child extends AnyWorkflow | string,
  Key extends string | undefined = undefined,
  Late extends OnTimeout = 'fail',
  Written extends keyof ChildOptions = never,
>(
  child: Child &
    NoInfer<'input' extends Written ? unknown : Satisfies<PublicState<State>, InputOfChild<Child>>>,
  options?: ChildOptions<
    State,
    NoInfer<InputOfChild<Child>>,
    NoInfer<AfterChild<State, Child, Key, Late>>,
    Key,
    Late
  > & {
    [Option in Written]?: unknown;
  },
) => Workflow<Input, AfterChild<State, Child, Key, Late>, Groups>;

type AfterChild<State, Child, Key, Late> = AfterWaitForOne<State, ChildId<Child>, Key, 'all', Late>;
