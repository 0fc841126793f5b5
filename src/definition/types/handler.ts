import type { Jump } from '../../contract/jump.js';
import type { StepContext } from '../definition.js';
import type { IsAny, Merge, MergeAll } from './state.js';

/** An object to merge into the state, or nothing. The symbols rule out collections and promises. */
// biome-ignore lint/suspicious/noConfusingVoidType: a handler without a return statement returns void.
type Patch = (object & { [Symbol.iterator]?: never; [Symbol.toStringTag]?: never }) | void;

export type Returnable = Patch | PromiseLike<Patch>;

/** A jump's keys are optional beside a plain return, whose keys the next step can count on. */
export type AfterStep<State, Outcome> = [JumpIn<Outcome>] extends [never]
  ? Merge<State, Outcome>
  : [Outcome] extends [Jump]
    ? Merge<State, JumpIn<Outcome>['patch']>
    : Merge<Merge<State, Exclude<Outcome, Jump>>, JumpIn<Outcome>['patch'] | undefined>;

type JumpIn<Outcome> = Extract<IsAny<Outcome> extends true ? never : Outcome, Jump>;

/** `unknown` when every jump is declared; otherwise a type that says why not in the error. */
export type JumpCheck<Outcome, Branch> = [JumpIn<Outcome>['target']] extends [Branch]
  ? unknown
  : { 'option "branches" of a step must list these targets': Exclude<JumpIn<Outcome>['target'], Branch> };

export type Branches<State> = Record<string, (state: State, context: StepContext) => Returnable>;

type Outcomes<Handlers> = {
  [Name in keyof Handlers]: Handlers[Name] extends (...given: never) => infer Returned
    ? Awaited<Returned>
    : never;
};

export type AfterParallel<State, Handlers> = MergeAll<State, Outcomes<Handlers>>;

export type NoJumps<Handlers> = [JumpIn<Outcomes<Handlers>[keyof Handlers]>] extends [never]
  ? unknown
  : { 'a branch of parallel cannot jump': never };
