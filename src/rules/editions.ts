import type { Plan, StepPlan } from '../../machines/plan.js';
import type { RunContext } from '../../machines/run.js';
import type { Definition } from '../definition/definition.js';
import { type Aliases, originalName } from './identity.js';
import { hasDefaultName, type Matching, matchSteps, type NamedStep } from './step-matching.js';

/** A plan as it is stored. A deploy that changes what a step's name means begins a new edition of it. */
export interface StoredPlan extends Plan {
  /** Absent for the first, which is 0. */
  readonly edition?: number;
  /** The steps of earlier editions that runs may still go by. */
  readonly earlier?: ReadonlyMap<number, readonly StepPlan[]>;
}

/** The fields of a run's record that name steps. */
export interface StepNames {
  edition: number;
  step: string | undefined;
  context: RunContext;
  aliases: Aliases | undefined;
}

/** What the names of each edition mean in the definition that is registered now. */
export class Editions {
  readonly plan: StoredPlan;
  readonly current: number;
  readonly #steps: readonly NamedStep[];
  readonly #matches = new Map<number, Matching>();

  /** `inUse` holds the editions that runs go by. Without it, all are kept. */
  constructor(definition: Definition, plan: Plan, stored?: StoredPlan, inUse?: ReadonlySet<number>) {
    this.#steps = plan.steps.map((step, index) => ({
      plan: step,
      naming: definition.steps[index]?.naming ?? 'given',
    }));
    const { edition = 0, earlier = [], steps = [] } = stored ?? {};
    const kept = new Map([...earlier].filter(([number]) => inUse?.has(number) !== false));
    const { names: matches, crossed } = matchSteps(steps, this.#steps);
    const names = new Set(plan.steps.map(({ name }) => name));
    // A given name that has merely gone blocks its runs as it is. A default one may come back on another step.
    const hasChanged =
      crossed.size > 0 ||
      steps.some((step) =>
        matches.has(step.name)
          ? matches.get(step.name) !== step.name
          : names.has(step.name) || hasDefaultName(step),
      );
    if (hasChanged) kept.set(edition, steps);
    this.current = hasChanged ? edition + 1 : edition;
    this.plan = this.current === 0 ? plan : { ...plan, edition: this.current, earlier: kept };
  }

  /** Where a run at this step goes on. Undefined if the step has gone, or if it is not plain which one it has become. */
  placeNow(edition: number, name: string): string | undefined {
    return this.#matchingOf(edition)?.crossed.has(name) ? undefined : this.#nameNow(edition, name);
  }

  /** A step that a run at this one may have to undo, if it is not plain which one that has become. */
  unplacedUndo(edition: number, name: string): string | undefined {
    const unplaced = this.#matchingOf(edition)?.unplacedUndos;
    if (!unplaced?.size) return undefined;
    return stepsLeadingTo(this.plan.earlier?.get(edition) ?? [], name).find((step) => unplaced.has(step.name))
      ?.name;
  }

  /** Gives a run's steps their present names. Their keys, children and undos stay theirs, through aliases. */
  follow(run: StepNames): void {
    // A salvaged store may have lost its plans.
    if (!this.plan.earlier?.has(run.edition)) run.edition = this.current;
    if (run.edition === this.current) return;
    const now = (name: string): string | undefined => this.#nameNow(run.edition, name);
    const originals = new Map<string, string>();
    const taken = new Set<string>();
    for (const { name } of this.plan.earlier?.get(run.edition) ?? []) {
      const [present, original] = [now(name), originalName(run.aliases, name)];
      taken.add(original);
      if (present !== undefined) originals.set(present, original);
    }
    const aliases = this.plan.steps.map(({ name }): [string, string] => [
      name,
      originals.get(name) ?? (taken.has(name) ? `${name}\0${this.current}` : name),
    ]);
    const repeats = run.context.repeats.flatMap(([loop, count]) => {
      const present = now(loop);
      return present === undefined ? [] : [[present, count] as const];
    });
    run.aliases = new Map(aliases.filter(([name, original]) => name !== original));
    run.context = { ...run.context, repeats };
    run.step = run.step === undefined ? undefined : (now(run.step) ?? run.step);
    run.edition = this.current;
  }

  #nameNow(edition: number, name: string): string | undefined {
    const isKnown = this.plan.earlier?.get(edition)?.some((step) => step.name === name);
    return isKnown ? this.#matchingOf(edition)?.names.get(name) : name;
  }

  #matchingOf(edition: number): Matching | undefined {
    const steps = this.plan.earlier?.get(edition);
    if (steps && !this.#matches.has(edition)) this.#matches.set(edition, matchSteps(steps, this.#steps));
    return this.#matches.get(edition);
  }
}

/** The steps up to this one, and as far beyond it as a loop or a jump can come back from. */
function stepsLeadingTo(steps: readonly StepPlan[], name: string): readonly StepPlan[] {
  const placeOf = (wanted: string): number => steps.findIndex((step) => step.name === wanted);
  let last = placeOf(name);
  for (const [index, step] of steps.entries()) {
    const targets = step.kind === 'loop' ? [step.target] : step.kind === 'step' ? step.branches : [];
    if (index > last && targets.some((target) => placeOf(target) <= last)) last = index;
  }
  return steps.slice(0, last + 1);
}
