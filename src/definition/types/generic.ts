/*
 * Inside a generic function the compiler defers every conditional type that rests on a type parameter,
 * and then knows only its constraint. Two rules decide that constraint, and this file builds on them:
 *
 * - A distributive conditional is worked out on the constraint of the type that it checks.
 * - Otherwise it is the conditional's branches, with each `infer` type taken as `unknown`. So in
 *   `Probe<T> extends infer Zero`, `unknown extends Zero` holds only while `T` is generic.
 */

/** Deferred just when `T` is. Checking `T` itself would make the compiler walk through a large state. */
export type Probe<T> = T extends unknown ? 0 : never;

/**
 * `T`, with a constraint that is free of type parameters even if `T` has none. An intersection makes the
 * compiler follow constraints to the end at once; one at a time, it gives up after ten.
 */
export type Bound<T> = OrUnknown<T & {}> & {};

type OrUnknown<T> = T extends infer Each ? Each : never;

/** `Bound<T>` while `T` is generic, and otherwise `never`, over which a conditional type costs nothing. */
export type BoundIfGeneric<T> = (Probe<T> extends infer Zero
  ? unknown extends Zero
    ? Bound<T>
    : never
  : never) & {};

/** Can be passed where a generic `T` is wanted, and brings no keys of its own. */
export type PassesFor<T, Each = Bound<T>> = Each extends infer Known
  ? unknown extends Known
    ? T
    : unknown
  : never;

/**
 * Nothing can be passed for a deferred conditional type, but a property of one accepts whatever that
 * property of its constraint does. So a check on an argument is `Check | Verdict['accepts']`.
 */
export type Verdict<Accepted> = { accepts: Accepted };

/** Accepts an `Accepted` while `T` is generic, and otherwise nothing. */
export type IfGeneric<T, Accepted> = Accepting<BoundIfGeneric<T>, Accepted>['accepts'];

type Accepting<T, Accepted> = T extends unknown ? Verdict<Accepted> : never;
