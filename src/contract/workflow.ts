import type { WorkflowMachine } from '../../machines/workflow.js';
import type { RunId } from './ids.js';

export declare const types: unique symbol;

/** A workflow of any input and state: what the engine's calls accept. */
export interface AnyWorkflow {
  readonly name: string;
  readonly version: number;
  /** The XState machine that each run is an actor of. Built on first use. */
  readonly machine: WorkflowMachine;
  /** Carries the types. Absent at run time. */
  readonly [types]: { readonly input: object; readonly state: unknown };
}

/** `State` without its private keys, those that start with `_`. */
export type PublicState<State> = State extends unknown
  ? { [Key in keyof State as Key extends `_${string}` ? never : Key]: State[Key] }
  : never;

export type InputOf<W extends AnyWorkflow> = W[typeof types]['input'];

/** The public state of a completed run: what `result` returns and waiters receive. */
// The conditional keeps this name in the declarations of generic code, which cannot name `types`.
export type StateOf<W extends AnyWorkflow> = W extends unknown
  ? PublicState<W[typeof types]['state']>
  : never;

/** The id of a run of `W`. A plain string at run time. */
export type WorkflowId<W extends AnyWorkflow> = RunId<StateOf<W>>;
