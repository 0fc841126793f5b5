import { compensationsOf } from '../../../machines/compensation.js';
import type { startChart } from '../../../machines/steps/start.js';
import type { childChart } from '../../../machines/steps/wait.js';
import { isMet, type Tally } from '../../../machines/tally.js';
import { quote } from '../../contract/text.js';
import type { ChildStep, Definition, StartStep } from '../../definition/definition.js';
import { childInput, childInputs, inheritedState } from '../../rules/children.js';
import type { ListedDependencies } from '../../rules/dependencies.js';
import { StepFailure } from '../../rules/failure.js';
import { childId, originalName, stepChildPrefix } from '../../rules/identity.js';
import { childLiteralsAt, literalIdsOf } from '../../rules/literal-ids.js';
import { readItems } from '../../rules/reading.js';
import type { Program, Registry } from '../../rules/registry.js';
import { countWhile } from '../../rules/search.js';
import { adoptObject, refusal } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import { asWork } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import { sizeOf, tooLarge } from '../../state/measure.js';
import type { Children } from '../runs/peers.js';
import type { Run, Visit } from '../runs/run.js';
import type { Kind, PhaseOf } from './kind.js';
import { pinnedChild } from './remembered-waits.js';
import { subscribe, type WaitParts, waitKind } from './wait.js';

interface Parts extends WaitParts {
  readonly registry: Registry;
}

export function startKind(parts: Parts): Kind<StartStep, PhaseOf<typeof startChart>> {
  return { phases: { starting: (visit) => startChildren(parts, visit) } };
}

/** A wait for the one run that it starts. */
export function childKind(parts: Parts): Kind<ChildStep, PhaseOf<typeof childChart>> {
  const wait = waitKind(parts);
  const leave = (run: Run): void =>
    parts.undos.push(run, { fate: { is: 'child', id: childOf(parts, run), hasUndo: run.isStepCompensable } });
  return {
    ...wait,
    phases: {
      ...wait.phases,
      counting: (visit) => startChild(parts, visit),
      met(visit) {
        if (!isMet(visit.run.record.context.tally as Tally)) leave(visit.run);
        return wait.phases.met?.(visit as never);
      },
    },
    abandon(run, cause) {
      const { plan } = run.program ?? {};
      // A workflow without undos has no stack to keep its child on.
      if (cause === 'failure' && plan?.compensateOnFailure && !compensationsOf(plan).includes('failing'))
        parts.peers.cancel(run.record.id, [childOf(parts, run)], { unlessAwaited: false });
      const isWanted = cause === 'failure' || (cause === 'cancel' && run.isStepCompensable);
      // A child that has failed may yet be retried.
      if (isWanted && (run.isStepCompensable || run.record.phase !== 'unmet')) leave(run);
    },
    cancel: (run) => [childOf(parts, run)],
  } as Kind<ChildStep, PhaseOf<typeof childChart>>;
}

/** A wide fan-out comes here twice: to check its inputs, and when all of its children exist. */
function* startChildren(parts: Parts, visit: Visit<StartStep>): Work {
  const { runs, states, transitions } = parts;
  const { run, program, step } = visit;
  const { record } = run;
  const items = readItems(states.of(run), step.itemsKey, program.limits);
  const prefix = stepChildPrefix(record);
  // Children are made in order. A deploy that reorders steps can also bring a run here again.
  const first = countWhile(items.length, (index) => runs.peek(childId(prefix, index)) !== undefined);
  checkStarted(visit, items.length - first);
  const { ids, patch } = yield* listIds(visit, prefix, items.length);
  states.with(run, patch, program.limits);

  if (first < items.length || items.length === 0) {
    const inputsFor = function* (inherited: Layer, child: Program): Children['inputs'] {
      const inputFor = childInputs(step, states.of(run), inherited, child);
      for (let index = first; index < items.length; index++)
        yield [ids[index] as string, inputFor(items[index], index)];
    };
    if (!(yield* start(parts, visit, items.length - first, inputsFor))) return transitions.advance(run);
  }
  states.apply(run, patch, program.limits);
  if (step.groupKey !== undefined) {
    const name = originalName(record.aliases, step.name);
    const others = record.groups.filter((group) => group.step !== name);
    record.groups = [...others, { groupKey: step.groupKey, step: name, prefix, count: ids.length }];
  }
  transitions.completeStep(run);
}

function* listIds(
  { program, step }: Visit<StartStep>,
  prefix: string,
  count: number,
): Work<{ ids: string[]; patch: Layer }> {
  const ids: string[] = [];
  const values = { [step.resultKey]: ids };
  let { sizeBytes } = adoptObject('the list of ids', values, program.limits);
  for (let index = 0; index < count; index++) {
    ids.push(childId(prefix, index));
    sizeBytes += sizeOf(ids[index]);
    yield;
  }
  if (sizeBytes > program.limits.maxStateBytes) throw refusal('the list of ids', tooLarge(program.limits));
  return { ids, patch: { values, sizeBytes } };
}

/** A retry finds its child there already, and waits for it again. */
function* startChild(parts: Parts, visit: Visit<ChildStep>): Work {
  const { run, step } = visit;
  const id = childOf(parts, run);
  if (parts.runs.peek(id) === undefined) {
    checkStarted(visit, 1);
    yield* start(parts, visit, 1, (inherited, child) => [
      [id, childInput(step, parts.states.of(run), inherited, child)],
    ]);
  }
  const listed: ListedDependencies = {
    ids: [id],
    names: undefined,
    mode: 'all',
    quorum: undefined,
    awaitsMissing: false,
  };
  yield* asWork(subscribe(parts, run, () => listed, step.timeoutMs));
}

function* start(
  { store, registry, states, transitions, peers }: Parts,
  { run, step }: Visit<StartStep | ChildStep>,
  count: number,
  inputsFor: (inherited: Layer, child: Program) => Children['inputs'],
): Work<boolean> {
  const { record } = run;
  const program = childProgram(registry, step.child);
  const inherited = inheritedState(step, states.of(run), program);
  const own = record.hasLiterals ? store.literals.require(record.id) : undefined;
  const literals =
    childLiteralsAt(own, originalName(record.aliases, step.name)) ?? literalIdsOf(program.definition);
  const isDone = yield* peers.start(run, {
    program,
    inherited,
    literals,
    inputs: inputsFor(inherited, program),
    cancelsWithParent: step.cancelWithParent,
  });
  record.startedChildren += count;
  transitions.touch(run);
  return isDone;
}

function childOf({ store }: Parts, run: Run): string {
  return pinnedChild(store, run) ?? childId(stepChildPrefix(run.record), 0);
}

export function childProgram(registry: Registry, child: Definition | string): Program {
  const program =
    typeof child === 'string' ? registry.latest(child) : registry.get(child.name, child.version);
  if (program) return program;
  const [name, how] =
    typeof child === 'string' ? [child, ''] : [child.name, `, or list it in the script's "children"`];
  const advice = `Pass it to openEngine() or register()${how}, then retry the run.`;
  throw new StepFailure('unknown_workflow', `no workflow named ${quote(name)} is registered. ${advice}`);
}

export function checkStarted({ run, program }: Omit<Visit, 'step'>, count: number): void {
  const total = run.record.startedChildren + count;
  const { maxStartedWorkflows: limit } = program.limits;
  if (count === 0 || total <= limit) return;
  throw new StepFailure(
    'limit_exceeded',
    `the run would start ${total} runs, more than maxStartedWorkflows (${limit}).`,
  );
}
