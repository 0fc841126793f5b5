import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { SignalPlan } from '../../../machines/plan.js';
import type { Schema } from '../definition.js';
import type { ModeOptions, ParkOptions } from './options.js';
import type { Payload } from './start.js';
import type { KeyHolding, Merge, Under, ValueAt } from './state.js';
import type { Absence, AfterResult } from './wait.js';

export type SignalMode = SignalPlan['mode'];

/** `unknown` for a step without a schema. */
type DataOf<S extends Schema> = StandardSchemaV1.InferOutput<S>;

/** What `waitForDecision` stores. */
export interface Decision<Data = unknown> {
  outcome: 'approved' | 'rejected';
  data: Data;
}

export interface GateOptions<Key, Late, S> extends ParkOptions<Key, Late> {
  /** A Standard Schema. It refuses bad data when it is sent, and its output is what is stored. */
  schema?: S;
}

export interface PromptOption<State> {
  /** What the person is being asked, or a function that gives it. `status` shows it. */
  prompt?: ((state: State) => unknown) | string | number | boolean | null | object;
}

export interface SignalWaitOptions<State, Key, M, Late, S extends Schema>
  extends GateOptions<Key, Late, S>,
    ModeOptions<State, M> {
  /** Takes only a signal whose data has these values, at any depth. */
  match?: NoInfer<Match<DataOf<S>>>;
  /** Takes only a signal whose data equals the state at this key. */
  correlationKey?: NoInfer<
    KeyHolding<State, unknown> & (unknown extends DataOf<S> ? string : KeyOfAny<DataOf<S>>)
  >;
}

export type Match<Data> = unknown extends Data ? Record<string, unknown> : Subset<Extract<Data, object>>;

type Subset<Data> = Data extends Date | Uint8Array | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
  ? Data
  : { [Key in keyof Data]?: Subset<Data[Key]> };

type KeyOfAny<Data> = Data extends object ? keyof Data : never;

/** A timeout leaves `undefined`, so a message without data leaves `true`. */
export type Received<Data, Late> = Late extends 'continue' ? (Data extends undefined ? true : Data) : Data;

export type AfterGate<State, Kind, Data, Key, Late> = AfterResult<
  State,
  Key,
  (Kind extends 'decision' ? Decision<Data> : Received<Data, Late>) | Absence<'all', Late>
>;

export type AfterSignal<State, Name, Data, Key, Late> = Merge<
  State,
  Key extends string
    ? Under<Key, Received<Data, Late> | Absence<'all', Late>>
    : Unkeyed<Name, Received<Data, Late>> | Absence<'all', Late>
>;

/** Nothing is known about where data without a schema goes. */
type Unkeyed<Name, Data> = unknown extends Data
  ? undefined
  : Data extends undefined
    ? undefined
    : Payload<Data, Name>;

// A list of unknown length may lack any of the names that its type allows.
export type AfterSignals<State, Names, Data, Key, M, Late> = AfterResult<
  State,
  Key,
  [Absence<M, Late>, number extends ValueAt<Names, 'length'> ? undefined : never] extends [never, never]
    ? { [Name in ValueAt<Names, number> & string]: Data }
    : { [Name in ValueAt<Names, number> & string]?: Received<Data, Late> }
>;
