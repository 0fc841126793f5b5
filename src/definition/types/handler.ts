import type { Jump } from '../../contract/jump.js';
import type { HandlerContext } from '../definition.js';
import type { BoundIfGeneric, Probe, Verdict } from './generic.js';
import type { IsAny, Merge, MergeAll, MergeGeneric } from './state.js';

/** An object to merge into the state, or nothing. The symbols rule out collections and promises. */
// biome-ignore lint/suspicious/noConfusingVoidType: a handler without a return statement returns void.
type Patch<Advice> = (object & { [Symbol.iterator]?: Advice; [Symbol.toStringTag]?: never }) | void;

export type ReturnAdvice = 'a handler must return an object, such as { items }, or nothing';

// The advice is a type argument so that the first line of the compiler's error shows it.
export type Returnable<Advice> = Patch<Advice> | PromiseLike<Patch<Advice>>;

/** A jump's keys are optional beside a plain return, whose keys the next step can count on. */
export type AfterStep<State, Outcome> =
  Probe<Outcome> extends infer Zero
    ? unknown extends Zero
      ? MergeGeneric<State, Outcome>
      : AfterKnownStep<State, Outcome>
    : never;

type AfterKnownStep<State, Outcome> = [JumpIn<Outcome>] extends [never]
  ? Merge<State, Outcome>
  : [Outcome] extends [Jump]
    ? Merge<State, JumpIn<Outcome>['patch']>
    : Merge<Merge<State, Exclude<Outcome, Jump>>, JumpIn<Outcome>['patch'] | undefined>;

type JumpIn<Outcome> = Extract<IsAny<Outcome> extends true ? never : Outcome, Jump>;

/** `unknown` when every jump is declared; otherwise a type that says why not in the error. */
export type JumpCheck<Outcome, Branch> =
  JumpsDeclared<Outcome, Branch> | JumpVerdict<BoundIfGeneric<Outcome>, Branch>['accepts'];

type JumpVerdict<Outcome, Branch> = Outcome extends unknown ? Verdict<JumpsDeclared<Outcome, Branch>> : never;

type JumpsDeclared<Outcome, Branch> = [JumpIn<Outcome>['target']] extends [Branch]
  ? unknown
  : { 'option "branches" of a step must list these targets': Exclude<JumpIn<Outcome>['target'], Branch> };

export type Branches<State> = Record<
  string,
  (state: State, context: HandlerContext) => Returnable<ReturnAdvice>
>;

type Outcomes<Handlers> = {
  [Name in keyof Handlers]: Handlers[Name] extends (...given: never) => infer Returned
    ? Awaited<Returned>
    : never;
};

export type AfterParallel<State, Handlers> = MergeAll<State, Outcomes<Handlers>>;

/** What an undo sees, since a step that was cut short has the patches of only some branches. */
export type AfterSomeBranches<State, Handlers> = MergeAll<
  State,
  { [Name in keyof Handlers]: Outcomes<Handlers>[Name] | undefined }
>;

export type NoJumps<Handlers, Outcome = Outcomes<Handlers>[keyof Handlers]> =
  JumpFree<Outcome> | JumpFreeVerdict<BoundIfGeneric<Outcome>>['accepts'];

type JumpFreeVerdict<Outcome> = Outcome extends unknown ? Verdict<JumpFree<Outcome>> : never;

type JumpFree<Outcome> = [JumpIn<Outcome>] extends [never]
  ? unknown
  : { 'a branch of parallel cannot jump': never };
