import type { RunId } from '../../contract/ids.js';
import type { AnyWorkflow, StateOf, types } from '../../contract/workflow.js';
import type { IfGeneric } from './generic.js';
import type { Merge, Under, ValueAt } from './state.js';
import type { AfterWaitForOne } from './wait.js';

/** A child given by its registered name has no types. */
// Asking about the string settles the question for a child whose own types are generic.
type ChildId<Child> = Child extends string ? string : RunId<StateOf<Child & AnyWorkflow>>;

export type InputOfChild<Child> =
  (Child extends string ? object : DeclaredInput<Child>) | IfGeneric<Child, DeclaredInput<Child>>;

type DeclaredInput<Child> = ValueAt<ValueAt<Child, typeof types>, 'input'>;

export type AfterStart<State, Child, Key> = Merge<State, Under<Key, ChildId<Child>[]>>;

export type AfterChild<State, Child, Key, Late> = AfterWaitForOne<State, ChildId<Child>, Key, 'all', Late>;
