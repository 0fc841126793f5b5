import type { RunError } from '../../contract/errors.js';
import type { IdLike, RunId } from '../../contract/ids.js';
import type { Merge, Under, ValueAt } from './state.js';

// The empty tuple makes the compiler keep a written list as a tuple, so each id keeps its own type.
export type Ids = readonly [] | readonly IdLike[];

/** The id, list or named ids that a source stands for. */
export type IdsFrom<State, Source> = Source extends string
  ? ValueAt<State, Source>
  : Source extends (state: never) => infer Selected
    ? Selected
    : Source extends { readonly id: infer Id }
      ? Id
      : Source;

// The record and the test for `any` are spelt out: a user's declaration files could not name an alias that the package hides.
type StateOfRun<Id> = [Id] extends [never]
  ? Record<string, unknown>
  : 0 extends 1 & Id
    ? Record<string, unknown>
    : Id extends RunId<infer State>
      ? State
      : Record<string, unknown>;

/** How one dependency of a wait in mode `settled` ended. */
export type Settled<State> =
  | { status: 'completed'; state: State }
  | { status: 'failed'; error: RunError }
  | { status: 'cancelled' }
  | { status: 'missing' };

type Entry<Id, M> = M extends 'settled' ? Settled<StateOfRun<Id>> : StateOfRun<Id>;

/** `undefined` if the run may go on without a result that it waited for, and otherwise `never`. */
export type Absence<M, Late> = [M, Late] extends ['all' | 'settled', 'fail'] ? never : undefined;

/** `Key` is undefined for a wait without `resultKey`. */
export type AfterResult<State, Key, Result> = Merge<State, Key extends string ? Under<Key, Result> : Result>;

export type AfterWaitForOne<State, Id, Key, M, Late> = AfterResult<
  State,
  Key,
  Entry<Id, M> | Absence<'all', Late>
>;

export type AfterWaitForMany<State, Given, Key, M, Late> = [Key, Given] extends [
  undefined,
  readonly unknown[],
]
  ? MergeEach<State, Given, Absence<M, Late>>
  : AfterResult<State, Key, Results<Given, M, Absence<M, Late>>>;

type Results<Given, M, Absent> = Given extends readonly (infer Id)[]
  ? Record<string, Entry<Id, M>>
  : [Absent] extends [never]
    ? { -readonly [Name in keyof Given]: Entry<Given[Name], M> }
    : { -readonly [Name in keyof Given]?: Entry<Given[Name], M> };

/** In list order, as the engine does it: the later dependency wins. */
type MergeEach<State, List, Absent> = [List] extends [readonly []]
  ? State
  : [List] extends [readonly [infer Id, ...infer Rest]]
    ? MergeEach<Merge<State, StateOfRun<Id> | Absent>, Rest, Absent>
    : Merge<State, StateOfRun<ValueAt<List, number>> | Absent>;

export type GroupKey<Groups> = Groups extends { groupKey: infer Key extends string } ? Key : never;

export type GroupIds<Groups, Key> = (Groups extends { groupKey: infer Started; id: infer Id }
  ? Key extends Started
    ? Id
    : never
  : never)[];
