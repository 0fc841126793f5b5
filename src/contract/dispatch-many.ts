import type { IdLike } from './ids.js';
import type { Tags } from './tags.js';
import type { AnyWorkflow, InputOf, WorkflowId } from './workflow.js';

type Named = AnyWorkflow | string;

type InputField<W> = W extends AnyWorkflow
  ? Record<never, never> extends InputOf<W>
    ? { input?: InputOf<W> }
    : { input: InputOf<W> }
  : { input?: object };

/** One run for `dispatchMany`: the arguments and options of `dispatch`, in one object. */
export type DispatchEntry<W = Named> = {
  workflow: W;
  id?: IdLike;
  ifExists?: 'ignore';
  priority?: number;
  tags?: Tags;
} & InputField<W>;

export interface DispatchManyCall {
  /** Starts all of the runs or none, and gives their ids in order. They can wait for each other, in any order. */
  dispatchMany<const Workflows extends readonly Named[]>(
    entries: { readonly [Index in keyof Workflows]: DispatchEntry<Workflows[Index]> },
  ): Promise<{ -readonly [Index in keyof Workflows]: IdOf<Workflows[Index]> }>;
}

type IdOf<W> = W extends AnyWorkflow ? WorkflowId<W> : string;
