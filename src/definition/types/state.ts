import type { Bound, BoundIfGeneric, PassesFor, Probe, Verdict } from './generic.js';

// biome-ignore lint/suspicious/noConfusingVoidType: a handler without a return statement returns void.
export type Nothing = void | undefined;

export type EmptyState = Record<never, never>;

/** One object type in place of an intersection. The conditional keeps this alias out of tooltips. */
export type Flatten<T> = T extends unknown ? { [Key in keyof T]: T[Key] } : never;

/** The keys that are always there and always hold a `Value`. */
export type KeyHolding<State, Value> =
  KnownKeyHolding<State, Value> | (KeysOfBound<BoundIfGeneric<State>, Value>['accepts'] & keyof State);

type KeysOfBound<State, Value> = State extends unknown ? Verdict<KnownKeyHolding<State, Value>> : never;

// The conditional makes errors list the keys, and spares the compiler from comparing with a generic state.
type KnownKeyHolding<State, Value> =
  Probe<State> extends infer Zero
    ? unknown extends Zero
      ? never
      : Holding<State, Value, NamedKey<State> & string> | Holding<State, Value, keyof State & string>
    : never;

type Holding<State, Value, Key> = Key extends keyof State
  ? [State[Key]] extends [Value]
    ? Key
    : never
  : never;

export type ValueAt<State, Key> = State[Key & keyof State];

/** The patch that stores `Value` under `Key`. */
export type Under<Key, Value> = Key extends string ? { [K in Key]: Value } : never;

export type IsAny<T> = 0 extends 1 & T ? true : false;

/**
 * The state after a shallow merge of `Patch`. A union of patches counts as one whose keys are optional
 * unless every member has them; otherwise each such step would double the state's union.
 */
export type Merge<State, Patch> =
  Probe<Patch> extends infer Zero
    ? unknown extends Zero
      ? MergeGeneric<State, Patch>
      : MergeKnown<State, Patch>
    : never;

/** As with a spread, the keys of a generic patch are taken to be new. */
export type MergeGeneric<State, Patch> = State & ((Bound<Patch> & PassesFor<Patch>) | EmptyIfAbsent<Patch>);

type EmptyIfAbsent<Patch> = Patch extends infer Each ? (Each extends Nothing ? EmptyState : never) : never;

type MergeKnown<State, Patch> =
  IsAny<Patch> extends true
    ? State & Record<string, Patch>
    : [Patch] extends [Nothing]
      ? State
      : Overwrite<State, Unify<Patch extends object ? Patch : EmptyState>>;

/**
 * The state after merging every patch in the object `Patches`. The compiler does not know the order of an
 * object's keys, so a key that several patches write may hold any of their types.
 */
export type MergeAll<State, Patches> = Merge<
  State,
  Combine<{ [Name in keyof Patches]: AsOnePatch<Patches[Name]> }[keyof Patches]>
>;

type AsOnePatch<Patch> =
  IsAny<Patch> extends true
    ? Record<string, Patch>
    : [Patch] extends [never]
      ? EmptyState
      : Unify<Patch extends object ? Patch : EmptyState>;

type Combine<Each> = FromFields<CombinedField<Each, NamedKey<Each>>> & IndexSignature<Each>;

type CombinedField<Each, Key> = Key extends unknown
  ? Field<
      Key,
      Present<Each, Key>,
      false extends (Each extends unknown ? MayLack<Each, Key> : never) ? false : true
    >
  : never;

type Unify<Patch> =
  true extends IsUnion<Patch> ? FromFields<KeptField<Patch, NamedKey<Patch>>> & IndexSignature<Patch> : Patch;

// Keys are compared too, because `{ a?: 1 }` and `{}` are each assignable to the other.
type IsUnion<T, Whole = T> = T extends unknown
  ? [Whole] extends [T]
    ? [NamedKey<Whole>] extends [keyof T]
      ? false
      : true
    : true
  : never;

// The plain intersection is the common case. It is cheap, and keeps each key's link to its declaration.
type Overwrite<State, Patch> = State extends unknown
  ? [keyof Patch] extends [never]
    ? State
    : [NamedKey<State> & NamedKey<Patch>] extends [never]
      ? State & Patch
      : FromFields<
          | UntouchedField<State, Required<State>, NamedKey<State>, NamedKey<Patch>>
          | WrittenField<State, Patch, NamedKey<Patch>>
        > &
          IndexSignature<State> &
          IndexSignature<Patch>
  : never;

/**
 * A rewritten state is rebuilt from a union of fields, so that it holds no reference to the state before
 * it. With `Omit<State, ...>` each one wraps the last, and the compiler gives up after some thirty.
 * An interface would not do here: the compiler resolves its arguments lazily, which keeps the reference.
 */
type Field<Key, Value, IsOptional> = { key: Key; value: Value; isOptional: IsOptional };

type AnyField = Field<PropertyKey, unknown, boolean>;

// Distributing the union again drops its alias, whose arguments would be such a reference.
type FromFields<Fields> = [Fields] extends [infer Each]
  ? ObjectOf<Each extends AnyField ? Each : never>
  : never;

type ObjectOf<Fields extends AnyField> = Flatten<
  { [F in Fields as F['isOptional'] extends false ? F['key'] : never]: F['value'] } & {
    [F in Fields as F['isOptional'] extends false ? never : F['key']]?: F['value'];
  }
>;

type KeptField<State, Key> = Key extends unknown
  ? Field<Key, Present<State, Key>, MayLack<State, Key>>
  : never;

/** `KeptField` for a state that is no union. It runs for every key at every rewrite, so it does the least. */
type UntouchedField<State, Filled, Key, Written> = Key extends Written
  ? never
  : Key extends keyof Filled
    ? Field<Key, Filled[Key], State extends Having<Key> ? false : true>
    : never;

type WrittenField<State, Patch, Key> = Key extends unknown
  ? MayLack<Patch, Key> extends true
    ? Field<Key, Present<State, Key> | Present<Patch, Key>, MayLack<State, Key>>
    : KeptField<Patch, Key>
  : never;

/** What `Key` holds in the members of `T` that have it. */
type Present<T, Key> = T extends unknown ? (Key extends keyof T ? Required<T>[Key] : never) : never;

type MayLack<T, Key> = [T] extends [Having<Key>] ? false : true;

type Having<Key> = Record<Key & PropertyKey, unknown>;

/** Like `keyof`, but an index signature does not swallow the other keys. */
type NamedKey<T> = T extends unknown
  ? string extends keyof T
    ? keyof { [Key in keyof T as string extends Key ? never : number extends Key ? never : Key]: 0 }
    : keyof T
  : never;

type IndexSignature<T> = [IndexedValue<T>] extends [never] ? unknown : Record<string, IndexedValue<T>>;

type IndexedValue<T> = T extends unknown ? (string extends keyof T ? T[string & keyof T] : never) : never;
