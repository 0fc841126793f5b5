import { isDeepStrictEqual } from 'node:util';
import type { SignalPlan } from '../../machines/plan.js';
import type { SignalStep } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
import { isPlainObject, isPrivateKey, type State, valueAt, withUnsignedZeros } from '../state/state.js';
import type { View } from '../state/views.js';
import { readKey, readQuorum } from './reading.js';
import { unlikeTimeout } from './timeouts.js';
import { adoptObject } from './values.js';

/** What a signal wait read when its step was reached, and how far it has come. */
export interface AwaitedSignals {
  readonly names: readonly string[];
  readonly mode: SignalPlan['mode'];
  readonly quorum: number | undefined;
  /** From a name to the number of the signal that answers it. That one is consumed when the run goes on. */
  readonly matched: Map<string, number>;
  /** The number of the first signal to come after the time was up, if the run was blocked then. */
  readonly firstLate?: number | undefined;
  readonly correlationKey?: string | undefined;
  /** When its time is up. */
  readonly wakeAt?: number | undefined;
  /** A signal that it matched has since been refused, so it is counting again within the same time. */
  readonly isStale?: boolean | undefined;
}

/** What the schema of a script's wait made of a signal, so that it need not run again. */
export interface CheckedForCall {
  /** The call's key, and the schema's mark. Either tells that a wait has the same schema. */
  readonly call: string;
  readonly schema?: string | undefined;
  readonly output: unknown;
}

export function readAwaited(
  { signals, mode, quorum, correlationKey }: SignalStep,
  state: Layer,
  view: View,
): AwaitedSignals {
  if (correlationKey !== undefined) readKey(state, correlationKey);
  return {
    names: signals,
    mode,
    quorum: readQuorum(quorum, view),
    matched: new Map(),
    correlationKey,
  };
}

export function isOpen({ names, mode, matched }: AwaitedSignals, name: string): boolean {
  return names.includes(name) && !matched.has(name) && (mode !== 'any' || matched.size === 0);
}

export function fitsMatch({ match }: Pick<SignalStep, 'match'>, data: unknown): boolean {
  return match === undefined || contains(data, match);
}

export function fitsStep(step: SignalStep, state: Layer, data: unknown): boolean {
  const key = step.correlationKey;
  if (!fitsMatch(step, data)) return false;
  if (key === undefined) return true;
  return isPlainObject(data) && isAlike(valueAt(data, key), valueAt(state.values, key));
}

function isAlike(one: unknown, other: unknown): boolean {
  return isDeepStrictEqual(withUnsignedZeros(one), withUnsignedZeros(other));
}

function contains(value: unknown, subset: unknown): boolean {
  if (!isPlainObject(subset)) return isAlike(value, subset);
  return (
    isPlainObject(value) && Object.keys(subset).every((key) => contains(valueAt(value, key), subset[key]))
  );
}

/** `received` is in the order that the names were written. */
export function signalPatch(
  step: SignalStep,
  state: Layer,
  received: readonly { name: string; data: unknown }[],
  limits: ValueLimits,
): Layer {
  const { single, resultKey, schema } = step;
  const entries = received.map(({ name, data }) => [name, unlikeTimeout(step, data)] as const);
  const byName = Object.fromEntries(entries);
  const data = entries[0]?.[1];
  let values: State = byName;
  if (resultKey !== undefined) values = { [resultKey]: single ? data : byName };
  else if (single && (data === undefined || isPlainObject(data)))
    values = (schema ? data : withoutPrivateKeysOf(state, data)) ?? {};
  return adoptObject(`the signal's data`, values, limits);
}

/** Unchecked data may come from anyone. */
function withoutPrivateKeysOf({ values }: Layer, data: State = {}): State {
  return Object.fromEntries(
    Object.entries(data).filter(([key]) => !isPrivateKey(key) || !Object.hasOwn(values, key)),
  );
}
