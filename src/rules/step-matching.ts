import { isDeepStrictEqual } from 'node:util';
import type { StepPlan } from '../../machines/plan.js';
import type { Naming } from '../definition/definition.js';

/** A step of the definition that is registered now. */
export interface NamedStep {
  readonly plan: StepPlan;
  readonly naming: Naming;
}

const DEFAULT_NAME =
  /^((?:forEach|start|waitFor|runWorkflow|parallel|delay|repeat)[A-Za-z]*)(:.*?)?(?:#\d+)?$/su;
const NAMED_BY_SUBJECT = ['forEach', 'start', 'child', 'loop'];

/**
 * From the names of an earlier plan's steps to the names that those steps have now. A default name can pass to
 * another step, when one is inserted, or change with a `resultKey`. A step is left out unless it is plain.
 */
export function matchSteps(earlier: readonly StepPlan[], current: readonly NamedStep[]): Map<string, string> {
  const matches = matchByName(earlier, current);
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
  return matches;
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
    else if (step.kind !== 'step' && DEFAULT_NAME.test(step.name)) {
      const place = sortOf(step) + JSON.stringify(passed.sort());
      groups.set(place, [...(groups.get(place) ?? []), step]);
    }
  }
  return groups;
}

/** In order if there are as many as before, and otherwise those whose options tell them apart. */
function pairUp(before: readonly StepPlan[], after: readonly StepPlan[]): [StepPlan, StepPlan][] {
  if (before.length === after.length) return before.map((step, index) => [step, after[index] as StepPlan]);
  const alike = (steps: readonly StepPlan[], step: StepPlan): StepPlan[] =>
    steps.filter((other) => isDeepStrictEqual({ ...other, name: step.name }, step));
  return before.flatMap((step) => {
    const [only, another] = alike(after, step);
    return only && !another && alike(before, step).length === 1 ? [[step, only]] : [];
  });
}
