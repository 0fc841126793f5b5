import type { RunId } from '../../contract/ids.js';
import type { AnyWorkflow, InputOf, StateOf } from '../../contract/workflow.js';
import type { AfterWaitForOne } from './wait.js';

/** A child given by its registered name has no types. */
export type ChildId<Child> = Child extends AnyWorkflow ? RunId<StateOf<Child>> : string;
export type InputOfChild<Child> = Child extends AnyWorkflow ? InputOf<Child> : object;

export type AfterChild<State, Child, Key, Late> = AfterWaitForOne<State, ChildId<Child>, Key, 'all', Late>;
