import { quote } from '../../contract/text.js';
import type { ChildStep, StartStep } from '../../definition/definition.js';
import { childInput, childInputs, inheritedState } from '../../rules/children.js';
import { StepFailure } from '../../rules/failure.js';
import { childId, visitId } from '../../rules/identity.js';
import { childLiteralsAt, type LiteralIds, literalIdsOf } from '../../rules/literal-ids.js';
import { readItems } from '../../rules/reading.js';
import type { Program } from '../../rules/registry.js';
import { adoptObject } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import type { Layer } from '../../state/layers.js';
import type { Host } from '../host.js';
import type { Visit } from '../run.js';
import { applyPatch, stateOf } from '../run-state.js';
import { completeStep } from '../transitions.js';
import { subscribe } from './dependencies.js';

/** Everything that can fail comes first. The children then share a snapshot with the parent's step. */
export function* startChildren(host: Host, visit: Visit<StartStep>): Work {
  const { run, program, step } = visit;
  const { record } = run;
  const state = stateOf(host, run);
  const items = readItems(state, step.itemsKey, program.limits);
  checkStarted(visit, items.length);
  const child = childProgram(host, step);
  const inherited = inheritedState(step, state, child);
  const inputFor = childInputs(step, state, inherited, child);
  const prefix = visitId(record.nonce, step.name, record.context.pass);
  const ids: string[] = [];
  const inputs = new Map<string, Layer>();
  for (const [index, item] of items.entries()) {
    const id = childId(prefix, index);
    ids.push(id);
    // A deploy that reorders steps can bring a run here twice.
    if (host.runs.peek(id) === undefined) inputs.set(id, inputFor(item, index));
    yield;
  }
  const patch = adoptObject('the list of ids', { [step.resultKey]: ids }, program.limits);
  applyPatch(host, run, patch, program.limits);

  if (step.groupKey !== undefined) {
    const others = record.groups.filter((group) => group.step !== step.name);
    record.groups = [...others, { groupKey: step.groupKey, step: step.name, prefix, count: ids.length }];
  }
  yield* createChildren(host, visit, child, inherited, inputs);
  completeStep(host, run);
}

/** A retry finds its child there already, and waits for it again. */
export function* startChild(host: Host, visit: Visit<ChildStep>): Work {
  const { run, step } = visit;
  const id = childId(visitId(run.record.nonce, step.name, run.record.context.pass), 0);
  if (host.runs.peek(id) === undefined) {
    checkStarted(visit, 1);
    const state = stateOf(host, run);
    const child = childProgram(host, step);
    const inherited = inheritedState(step, state, child);
    const input = childInput(step, state, inherited, child);
    yield* createChildren(host, visit, child, inherited, new Map([[id, input]]));
  }
  const listed = {
    ids: [id],
    names: undefined,
    mode: 'all',
    quorum: undefined,
    awaitsMissing: false,
  } as const;
  yield* subscribe(host, run, () => listed, step.timeoutMs);
}

function createChildren(
  host: Host,
  visit: Visit,
  program: Program,
  inherited: Layer,
  inputs: ReadonlyMap<string, Layer>,
): Work {
  const { record } = visit.run;
  record.startedChildren += inputs.size;
  const literals = childLiterals(host, visit, program);
  return host.reach.startRuns({
    parentId: record.id,
    program,
    inherited,
    inputs,
    literals,
    priority: record.priority,
  });
}

function childProgram({ registry }: Host, { child }: StartStep | ChildStep): Program {
  const program =
    typeof child === 'string' ? registry.latest(child) : registry.get(child.name, child.version);
  if (program) return program;
  const advice = 'Pass it to openEngine() or register(), then retry the run.';
  throw new StepFailure(
    'unknown_workflow',
    `no workflow named ${quote(String(child))} is registered. ${advice}`,
  );
}

function childLiterals({ store }: Host, { run, step }: Visit, child: Program): LiteralIds {
  const own = run.record.hasLiterals ? store.literals.require(run.record.id) : undefined;
  return childLiteralsAt(own, step.name) ?? literalIdsOf(child.definition);
}

function checkStarted({ run, program }: Visit, count: number): void {
  const total = run.record.startedChildren + count;
  const { maxStartedWorkflows: limit } = program.limits;
  if (total <= limit) return;
  throw new StepFailure(
    'limit_exceeded',
    `the run would start ${total} runs, more than maxStartedWorkflows (${limit}).`,
  );
}
