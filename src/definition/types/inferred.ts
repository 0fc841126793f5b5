import type { AfterChild, AfterStart } from './children.js';
import type { AfterForEach, ItemAt } from './for-each.js';
import type { Bound, PassesFor, Probe } from './generic.js';
import type { AfterParallel, AfterSomeBranches, AfterStep } from './handler.js';
import type { AfterGate, AfterSignal, AfterSignals } from './signal.js';
import type { Nothing, ValueAt } from './state.js';
import type {
  AfterWaitForMany,
  AfterWaitForOne,
  GroupIds,
  IdsFrom,
  ResultOfRuns,
  Selecting,
} from './wait.js';

/**
 * What the builder infers from a `State` that is still generic; it gives way to a plain type once every type
 * argument is known. Exported so that declaration files can name it, and not meant to be written by hand.
 */
// Those files hold its arguments, so a released rule keeps its name and the order of what it is given.
export type Inferred<State, Rule extends RuleName, Given extends unknown[]> =
  Probe<Awaiting<State, Rule, Given>> extends infer Zero
    ? unknown extends Zero
      ? Assumed<State, Rule, Given>
      : Rules<State, Given>[Rule]
    : never;

/** Only the rule that is looked up is worked out. */
interface Rules<State, Given extends unknown[]> {
  item: ItemAt<State, Given[0]>;
  result: ResultOfRuns<IdsFrom<State, Given[0]>>;
  step: AfterStep<State, Given[0]>;
  parallel: AfterParallel<State, Given[0]>;
  someBranches: AfterSomeBranches<State, Given[0]>;
  forEach: AfterForEach<State, Given[0], Given[1], Given[2]>;
  start: AfterStart<State, Given[0], Given[1]>;
  child: AfterChild<State, Given[0], Given[1], Given[2], Given[3]>;
  waitForOne: AfterWaitForOne<
    State,
    Selecting<IdsFrom<State, Given[0]>, Given[4]>,
    Given[1],
    Given[2],
    Given[3]
  >;
  waitForMany: AfterWaitForMany<
    State,
    Selecting<IdsFrom<State, Given[0]>, Given[4]>,
    Given[1],
    Given[2],
    Given[3]
  >;
  waitForGroup: AfterWaitForMany<
    State,
    Selecting<GroupIds<Given[0], Given[1]>, Given[5]>,
    Given[2],
    Given[3],
    Given[4]
  >;
  signal: AfterSignal<State, Given[0], Given[1], Given[2], Given[3]>;
  signals: AfterSignals<State, Given[0], Given[1], Given[2], Given[3], Given[4]>;
  gate: AfterGate<State, Given[0], Given[1], Given[2], Given[3]>;
}

type RuleName = keyof Rules<unknown, []>;

/** Generic for as long as `Inferred` must stand in. A step that returns nothing leaves any state as it is. */
type Awaiting<State, Rule extends RuleName, Given extends unknown[]> = Rule extends 'step'
  ? [Given[0]] extends [Nothing]
    ? unknown
    : Rules<State, Given>[Rule]
  : Rules<State, Given>[Rule];

/** What generic code may count on: the rule applied to the state's constraint, and what survives of `State`. */
type Assumed<State, Rule extends RuleName, Given extends unknown[]> = Rule extends 'item'
  ? Applied<Bound<State>, Rule, Given> & PassesFor<ValueAt<ValueAt<State, Given[0]>, number>>
  : Rule extends 'result'
    ? Applied<Bound<State>, Rule, Given>
    : Rule extends 'waitForGroup'
      ? AssumedForGroup<State, Given[0], Given>
      : AssumedState<State, Rule, Given>;

type AssumedState<State, Rule extends RuleName, Given extends unknown[]> = Applied<
  Bound<State>,
  Rule,
  Given
> &
  { kept: PassesFor<State>; retyped: unknown }[Effect<Bound<State>, Rule, Given>];

/** Leaves out the groups that are generic, which would make every result `unknown`. */
type AssumedForGroup<State, Groups, Given extends unknown[]> = Groups extends infer Known
  ? Known extends { groupKey: infer Key }
    ? Given[1] extends Key
      ? AssumedState<State, 'waitForGroup', [Known, Given[1], Given[2], Given[3], Given[4], Given[5]]>
      : never
    : never
  : never;

type Applied<State, Rule extends RuleName, Given extends unknown[]> = State extends unknown
  ? Rules<State, Given>[Rule]
  : never;

type Effect<State, Rule extends RuleName, Given extends unknown[]> = State extends unknown
  ? [Rules<State, Given>[Rule]] extends [State]
    ? 'kept'
    : 'retyped'
  : never;
