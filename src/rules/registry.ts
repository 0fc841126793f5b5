import { compensationsOf, isCompensation } from '../../machines/compensation.js';
import type { Plan } from '../../machines/plan.js';
import type { PlaceKind } from '../../machines/position.js';
import type { WorkflowMachine } from '../../machines/workflow.js';
import { WaitstateError } from '../contract/errors.js';
import type { Limits } from '../contract/limits.js';
import { quote } from '../contract/text.js';
import { differenceBetween } from '../definition/compare.js';
import type { Definition, Schema, Step } from '../definition/definition.js';
import { machineOf, planOf } from '../definition/machine.js';
import { childrenOf } from '../definition/steps/script.js';
import type { ValueLimits } from '../state/measure.js';
import { Editions, type StepNames, type StoredPlan } from './editions.js';
import type { StepFailure } from './failure.js';
import type { ScriptProgress } from './script/progress.js';

export type RunLimits = Required<Limits> & ValueLimits;

/** A registered definition, ready to run. */
export interface Program {
  readonly definition: Definition;
  readonly plan: Plan;
  readonly machine: WorkflowMachine;
  readonly steps: ReadonlyMap<string, Step>;
  readonly limits: RunLimits;
}

export interface CodeReference {
  readonly workflow: string;
  readonly version: number;
  readonly step: string | undefined;
  readonly kind: PlaceKind | undefined;
  readonly edition: number;
  readonly codecs: string | undefined;
  readonly script?: ScriptProgress | undefined;
}

/** A run itself, which tells more than its group in the census. */
interface RunReference extends CodeReference {
  readonly itemCount: number;
  readonly itemsKey: string | undefined;
  readonly phase: string;
}

const MAX_RECENTLY_SHARED = 16;

const keyOf = ({ name, version }: Definition): string => `${version} ${name}`;

/** One definition for each name and version. */
export class Registry {
  readonly #programs = new Map<string, Map<number, Program>>();

  /** Those that openers of a shared engine gave, and the newest of each name and version, to compare others with. */
  readonly #shared = new WeakSet<Definition>();
  readonly #recentlyShared = new Map<string, Definition[]>();

  readonly #editions = new WeakMap<Program, Editions>();
  readonly #marks = new WeakMap<object, string>();

  /** Goes up whenever a definition is added or replaced. */
  revision = 0;

  /** The most that any workflow allows. */
  readonly widestLimits: { -readonly [Key in keyof ValueLimits]: ValueLimits[Key] };

  constructor(
    readonly limits: RunLimits,
    /** `refusal` is for a host that has no queues at all. */
    readonly queues: { has(name: string): boolean; readonly refusal?: StepFailure } = new Set(),
    /** Throws for a definition that the host cannot run. */
    private readonly check: (definition: Definition) => void = () => {},
  ) {
    this.widestLimits = { ...limits };
  }

  all(): Program[] {
    return [...this.#programs.values()].flatMap((versions) => [...versions.values()]);
  }

  get(workflow: string, version: number): Program | undefined {
    return this.#programs.get(workflow)?.get(version);
  }

  latest(workflow: string): Program | undefined {
    const versions = this.#programs.get(workflow);
    return versions?.get(Math.max(...versions.keys()));
  }

  /** Adds definitions with their children, in place of any already there. Gives those that are new. */
  replace(definitions: readonly Definition[]): Definition[] {
    const fresh = withChildren(definitions).filter(
      (one) => this.get(one.name, one.version)?.definition !== one,
    );
    this.#setAll(fresh);
    return fresh;
  }

  /** Like `replace`, but `add` goes on accepting them after they have been replaced in turn. */
  share(definitions: readonly Definition[]): Definition[] {
    const fresh = this.replace(definitions);
    for (const one of withChildren(definitions).filter((one) => !this.#shared.has(one))) {
      this.#shared.add(one);
      this.#recentlyShared.set(
        keyOf(one),
        [one, ...(this.#recentlyShared.get(keyOf(one)) ?? [])].slice(0, MAX_RECENTLY_SHARED),
      );
    }
    return fresh;
  }

  /** Like `replace`, but refuses a definition that differs from the one already there. */
  add(definition: Definition): Definition[] {
    if (this.get(definition.name, definition.version)?.definition === definition) return [];
    const fresh = withChildren([definition]).filter((one) => {
      const registered = this.get(one.name, one.version);
      if (registered && !this.#wasShared(one)) checkSame(registered.definition, one);
      return registered === undefined;
    });
    this.#setAll(fresh);
    return fresh;
  }

  /** Relates a registered definition to the plan that its runs have gone by so far. Gives the plan to store. */
  succeed(
    { name, version }: Definition,
    stored: StoredPlan | undefined,
    inUse?: ReadonlySet<number>,
  ): StoredPlan {
    const program = this.get(name, version) as Program;
    const editions = new Editions(program.definition, program.plan, stored, inUse);
    this.#editions.set(program, editions);
    return editions.plan;
  }

  /** Whether the run goes by step names that a deploy has changed since. */
  isBehind(run: CodeReference): boolean {
    return run.edition !== (this.#editionsFor(run)?.current ?? run.edition);
  }

  follow(run: CodeReference & StepNames): void {
    this.#editionsFor(run)?.follow(run);
  }

  editionOf(workflow: string, version: number): number | undefined {
    return this.#editionsFor({ workflow, version })?.current;
  }

  /** Why a run at this place cannot go on with the code that is here, if it cannot. */
  whyBlocked(run: CodeReference): string | undefined {
    const codec = run.codecs?.split('\0').find((name) => !this.limits.codecs.has(name));
    if (codec === undefined)
      return this.#whyStepIsLost(run) ?? this.#whyUndoIsLost(run) ?? this.#conflictOf(run);
    return `Its state holds values of the codec ${quote(codec)}. Add it to the option "codecs".`;
  }

  /** The same for a run that is to go on from where it stands, with what its step has done so far. */
  whyStopped(run: RunReference, unfinishedBranches: readonly string[]): string | undefined {
    const reason = this.whyBlocked(run) ?? this.#whyBranchIsLost(run, unfinishedBranches);
    const newKey = reason === undefined ? this.newListOf(run) : undefined;
    if (newKey === undefined) return reason;
    const problem = `Workflow ${quote(run.workflow)} version ${run.version} has changed the list of step ${quote(run.step as string)} from state key ${quote(run.itemsKey as string)} to ${quote(newKey)}, after the run had begun its items.`;
    return `${problem} Bring the old list back, and give the changed workflow a new version.`;
  }

  /** The key that the run's `forEach` reads now, if its items are under way and came from another. */
  newListOf(run: RunReference): string | undefined {
    const { kind, phase, itemCount, itemsKey } = run;
    if (kind !== 'forEach' || itemCount === 0 || itemsKey === undefined) return undefined;
    if (phase !== 'running' && phase !== 'met') return undefined;
    const found = this.#stepNow(run);
    return found?.kind === 'forEach' && found.itemsKey !== itemsKey ? found.itemsKey : undefined;
  }

  /** Text that stands for a program or a schema in the store. Other code, or another process, never has the same. */
  markOf(code: Program | Schema, ids: { newId(): string }): string {
    if (!this.#marks.has(code)) this.#marks.set(code, ids.newId());
    return this.#marks.get(code) as string;
  }

  hasQueue(name: string): boolean {
    return this.queues.has(name);
  }

  #whyBranchIsLost(run: CodeReference, unfinished: readonly string[]): string | undefined {
    const found = unfinished.length > 0 ? this.#stepNow(run) : undefined;
    const lost = unfinished.find((name) => found?.kind === 'parallel' && !found.handlers.has(name));
    if (lost === undefined) return undefined;
    const problem = `Workflow ${quote(run.workflow)} version ${run.version} has no branch ${quote(lost)} in step ${quote(run.step as string)} any more.`;
    return `${problem} Bring the branch back, and give the changed workflow a new version.`;
  }

  #stepNow(run: CodeReference): Step | undefined {
    const step = run.step as string;
    const present = this.#editionsFor(run)?.placeNow(run.edition, step) ?? step;
    return this.get(run.workflow, run.version)?.steps.get(present);
  }

  #conflictOf({ workflow, version, kind, script }: CodeReference): string | undefined {
    if (kind !== 'script' || !script?.conflict) return undefined;
    const { reason, mark } = script.conflict;
    return this.#marks.get(this.get(workflow, version) as Program) === mark ? reason : undefined;
  }

  #editionsFor({ workflow, version }: Pick<CodeReference, 'workflow' | 'version'>): Editions | undefined {
    const program = this.get(workflow, version);
    return program && this.#editions.get(program);
  }

  #whyStepIsLost({ workflow, version, step, kind, edition }: CodeReference): string | undefined {
    const program = this.get(workflow, version);
    const editions = program && this.#editions.get(program);
    const present = step === undefined || editions === undefined ? step : editions.placeNow(edition, step);
    const found = present === undefined ? undefined : program?.steps.get(present);
    if (program && found?.kind === kind) return undefined;
    const name = `Workflow ${quote(workflow)} version ${version}`;
    if (!program) return `${name} is not registered. Pass it to openEngine() or register().`;
    const advice = 'Bring the step back, and give the changed workflow a new version.';
    if (isCompensation(kind)) {
      if (compensationsOf(program.plan).includes(kind)) return undefined;
      return `${name} no longer undoes its steps, but the run had begun to. Bring its compensation back.`;
    }
    if (!found && program.steps.has(step as string)) {
      const problem = `${name} has changed around step ${quote(step as string)}, so that this default name may now mean another step.`;
      return `${problem} Give the step that the run is at that very name with the option "name", and any new one like it another.`;
    }
    if (!found) return `${name} has no step ${quote(step ?? '')} any more. ${advice}`;
    return `${name} has changed step ${quote(found.name)} from kind '${kind}' to '${found.kind}'. ${advice}`;
  }

  #whyUndoIsLost(run: CodeReference): string | undefined {
    const undo =
      run.step === undefined ? undefined : this.#editionsFor(run)?.unplacedUndo(run.edition, run.step);
    if (undo === undefined) return undefined;
    const problem = `Workflow ${quote(run.workflow)} version ${run.version} has changed around step ${quote(undo)}, which the run may have to undo, so that it is not plain which step that is now.`;
    return `${problem} Give it that very name with the option "name", and any new one like it another.`;
  }

  #wasShared(definition: Definition): boolean {
    const isAlike = (one: Definition): boolean => differenceBetween(one, definition) === undefined;
    return (
      this.#shared.has(definition) || this.#recentlyShared.get(keyOf(definition))?.some(isAlike) === true
    );
  }

  /** All or none. */
  #setAll(definitions: readonly Definition[]): void {
    for (const program of definitions.map((definition) => this.#compile(definition))) {
      const { name, version } = program.definition;
      this.revision++;
      this.#programs.set(name, (this.#programs.get(name) ?? new Map()).set(version, program));
      for (const key of ['maxStateBytes', 'maxDepth'] as const)
        this.widestLimits[key] = Math.max(this.widestLimits[key], program.limits[key]);
    }
  }

  #compile(definition: Definition): Program {
    this.check(definition);
    for (const step of definition.steps) {
      if (!('queue' in step) || step.queue === undefined || this.queues.has(step.queue)) continue;
      throw new WaitstateError(
        'invalid_definition',
        `Workflow ${quote(definition.name)}, step ${quote(step.name)}: there is no queue ${quote(step.queue)}. ` +
          'Add it to the option "queues" of openEngine().',
      );
    }
    return {
      definition,
      plan: planOf(definition),
      machine: machineOf(definition),
      steps: new Map(definition.steps.map((step) => [step.name, step])),
      limits: { ...this.limits, ...definition.limits },
    };
  }
}

function withChildren(definitions: readonly Definition[]): Definition[] {
  const found = new Map<string, Definition>();
  const queue = [...definitions];
  for (const definition of queue) {
    const key = keyOf(definition);
    const twin = found.get(key);
    if (twin) {
      checkSame(twin, definition);
      continue;
    }
    found.set(key, definition);
    for (const step of definition.steps) {
      if ('child' in step && typeof step.child !== 'string') queue.push(step.child);
      if (step.kind === 'script') queue.push(...childrenOf(step));
    }
  }
  return [...found.values()];
}

function checkSame(known: Definition, definition: Definition): void {
  const difference = known === definition ? undefined : differenceBetween(known, definition);
  if (difference === undefined) return;
  throw new WaitstateError(
    'invalid_definition',
    `Workflow ${quote(known.name)} version ${known.version} has two different definitions: ${difference}. ` +
      'Define it once and pass what varies as input, give the new one a new version, or replace the old with register().',
  );
}
