import { isDeepStrictEqual } from 'node:util';
import type { StepPlan } from '../../machines/plan.js';
import type { Naming } from '../definition/definition.js';

/** A step of the definition that is registered now. */
export interface NamedStep {
  readonly plan: StepPlan;
  readonly naming: Naming;
}

/** What has become of an earlier plan's steps. Each is known by the name that it had there. */
export interface Matching {
  /** The names that they have now. A step is left out unless it is plain. */
  readonly names: ReadonlyMap<string, string>;
  /** Matched with no given name, and now on the other side of a step, which a run would repeat or skip. */
  readonly crossed: ReadonlySet<string>;
  /** Unmatched, though a step that may be the same one still has an undo. */
  readonly unplacedUndos: ReadonlySet<string>;
}

const DEFAULT_NAME =
  /^((?:forEach|start|waitFor|runWorkflow|parallel|delay|repeat)[A-Za-z]*)(:.*?)?(?:#\d+)?$/su;
const NAMED_BY_SUBJECT = ['forEach', 'start', 'child', 'loop'];

/** A default name can pass to another step, when one is inserted, or change with a `resultKey`. */
export function matchSteps(earlier: readonly StepPlan[], current: readonly NamedStep[]): Matching {
  const matches = matchCommonStart(earlier, current) ?? matchByName(earlier, current);
  const plans = current.map(({ plan }) => plan);
  const subjects = new Set(
    current.filter(({ naming }) => naming === 'subject').map(({ plan }) => familyOf(plan)),
  );
  const sortOf = (step: StepPlan): string => {
    const hasSubject = NAMED_BY_SUBJECT.includes(step.kind) || subjects.has(familyOf(step));
    const signals = step.kind === 'signal' ? step.signals : [];
    return JSON.stringify([
      step.kind,
      hasSubject ? familyOf(step) : DEFAULT_NAME.exec(step.name)?.[1],
      signals,
    ]);
  };
  const given = new Set(current.filter(({ naming }) => naming === 'given').map(({ plan }) => plan.name));
  // Each match narrows the places where the others can be.
  for (let known = -1; matches.size > known; ) {
    known = matches.size;
    const origins = new Map(Array.from(matches, ([from, to]) => [to, from]));
    const before = groupLoose(earlier, sortOf, (name) => (matches.has(name) ? name : undefined));
    const after = groupLoose(plans, sortOf, (name) => origins.get(name));
    for (const [place, steps] of before) {
      const candidates = after.get(place)?.filter(({ name }) => !given.has(name)) ?? [];
      for (const [from, to] of pairUp(steps, candidates)) matches.set(from.name, to.name);
    }
  }
  const matched = new Set(matches.values());
  const looseUndos = (steps: readonly StepPlan[], isPlaced: (name: string) => boolean): StepPlan[] =>
    steps.filter(
      (step) => 'isCompensable' in step && step.isCompensable && hasDefaultName(step) && !isPlaced(step.name),
    );
  const sorts = new Set(looseUndos(plans, (name) => matched.has(name) || given.has(name)).map(sortOf));
  const unplaced = looseUndos(earlier, (name) => matches.has(name)).filter((step) => sorts.has(sortOf(step)));
  return {
    names: matches,
    crossed: new Set(
      crossing(earlier, plans, matches).filter((name) => !given.has(matches.get(name) as string)),
    ),
    unplacedUndos: new Set(unplaced.map(({ name }) => name)),
  };
}

/** A stored plan does not say which names were given, so this goes by their form. */
export function hasDefaultName({ kind, name }: StepPlan): boolean {
  return kind !== 'step' && DEFAULT_NAME.test(name);
}

/** If steps were only added at the end, or taken from it, the rest keep their names. */
function matchCommonStart(
  earlier: readonly StepPlan[],
  current: readonly NamedStep[],
): Map<string, string> | undefined {
  const common = earlier.slice(0, current.length);
  const isUnchanged = common.every((step, index) => {
    const { plan, naming } = current[index] as NamedStep;
    return plan.name === step.name && (naming === 'given' || hasOptionsOf(step, plan));
  });
  return isUnchanged ? new Map(common.map(({ name }) => [name, name])) : undefined;
}

/** The matched steps whose order with some other has changed. */
function crossing(
  earlier: readonly StepPlan[],
  plans: readonly StepPlan[],
  matches: ReadonlyMap<string, string>,
): string[] {
  const places = new Map(plans.map(({ name }, index) => [name, index]));
  const names = earlier.map(({ name }) => name).filter((name) => matches.has(name));
  const order = names.map((name) => places.get(matches.get(name) as string) as number);
  const sorted = order.toSorted((a, b) => a - b);
  let farthest = -1;
  return names.filter((_, index) => {
    farthest = Math.max(farthest, order[index] as number);
    return order[index] !== farthest || farthest !== sorted[index];
  });
}

/** A name that its author gave, or one with a key that no other step has, stays with its step wherever that goes. */
function matchByName(earlier: readonly StepPlan[], current: readonly NamedStep[]): Map<string, string> {
  const names = new Set(earlier.map(({ name }) => name));
  const repeated = new Set([
    ...repeatedFamilies(earlier),
    ...repeatedFamilies(current.map(({ plan }) => plan)),
  ]);
  const isTelling = ({ plan, naming }: NamedStep): boolean =>
    naming === 'given' || (plan.name.includes(':') && !repeated.has(familyOf(plan)));
  return new Map(
    current
      .filter((step) => names.has(step.plan.name) && isTelling(step))
      .map(({ plan }) => [plan.name, plan.name]),
  );
}

function repeatedFamilies(steps: readonly StepPlan[]): string[] {
  const seen = new Set<string>();
  return steps.map(familyOf).filter((family) => seen.size === seen.add(family).size);
}

/** A default name without its number. */
function familyOf({ name }: StepPlan): string {
  return name.replace(/#\d+$/u, '');
}

/** The unmatched steps with default names, by their sort and by which matched steps come before them. */
function groupLoose(
  steps: readonly StepPlan[],
  sortOf: (step: StepPlan) => string,
  originOf: (name: string) => string | undefined,
): Map<string, StepPlan[]> {
  const groups = new Map<string, StepPlan[]>();
  const passed: string[] = [];
  for (const step of steps) {
    const origin = originOf(step.name);
    if (origin !== undefined) passed.push(origin);
    else if (hasDefaultName(step)) {
      const place = sortOf(step) + JSON.stringify(passed.sort());
      groups.set(place, [...(groups.get(place) ?? []), step]);
    }
  }
  return groups;
}

/** In order if there are as many as before and no key says otherwise. Or else by their keys, or all their options. */
function pairUp(before: readonly StepPlan[], after: readonly StepPlan[]): [StepPlan, StepPlan][] {
  const pairsBy = (isLike: (step: StepPlan, other: StepPlan) => boolean): [StepPlan, StepPlan][] =>
    before.flatMap((step) => {
      const [only, another] = after.filter((other) => isLike(step, other));
      return only && !another && before.filter((other) => isLike(step, other)).length === 1
        ? [[step, only]]
        : [];
    });
  const keyed = pairsBy(hasKeysOf);
  const isInOrder = keyed.every(([from, to]) => before.indexOf(from) === after.indexOf(to));
  if (before.length === after.length && isInOrder)
    return before.map((step, index) => [step, after[index] as StepPlan]);
  return keyed.length > 0 ? keyed : pairsBy(hasOptionsOf);
}

function hasKeysOf(step: StepPlan, other: StepPlan): boolean {
  const keysOf = (one: StepPlan): unknown =>
    Reflect.get(one, one.kind === 'parallel' ? 'branchNames' : 'resultKey');
  return keysOf(step) !== undefined && isDeepStrictEqual(keysOf(step), keysOf(other));
}

/** Only those that the earlier step has, since a plan of format 1 holds fewer. */
function hasOptionsOf(step: StepPlan, other: StepPlan): boolean {
  return Object.entries(step).every(
    ([field, value]) => field === 'name' || isDeepStrictEqual(value, Reflect.get(other, field)),
  );
}
