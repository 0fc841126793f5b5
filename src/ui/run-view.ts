import type { Gate, Plan } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import { dependencyDiagram } from '../charts/dependency-diagram.js';
import { dependencyGraphOf } from '../charts/dependency-graph.js';
import { draw, type Shape } from '../charts/drawing.js';
import { planDiagram } from '../charts/plan-diagram.js';
import type { RunSummary } from '../contract/api.js';
import type { RunError } from '../contract/errors.js';
import { ANSWERS } from '../rules/gates.js';
import { gateIdOf } from '../rules/identity.js';
import { unknownRun } from '../rules/refusals.js';
import type { OpenCall } from '../rules/script/calls.js';
import { clip } from '../rules/thrown.js';
import { publicState } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';
import { timelineOf } from '../views/timeline.js';
import { sortSignals } from '../views/waits.js';
import { previewOf } from './preview.js';
import type { Failure, OpenGate, Preview, Progress, RunRow, RunView } from './wire.js';

const MAX_PROBLEM_LENGTH = 200;
const MAX_ERROR_LENGTH = 5_000;
const MAX_PROMPT_LENGTH = 5_000;
const MAX_LISTED = 20;
/** Laying out more steps than this would hold up every refresh. */
const MAX_CHARTED_STEPS = 300;
const MAX_KEPT_CHARTS = 20;

const charts = new Map<string, Shape>();

export function rowOf(run: RunSummary | RunRecord): RunRow {
  const { id, workflow, status, step } = run;
  const cause = run.blockedReason ?? (run.error && gistOf(run.error));
  const problem = cause && clip(cause, MAX_PROBLEM_LENGTH);
  const times = { createdAt: Number(run.createdAt), updatedAt: Number(run.updatedAt) };
  return { id, workflow, status, step, problem, ...times };
}

export function stateViewOf(source: RunSource, id: string): Preview {
  return previewOf(publicState(source.store.states.of(recordOf(source, id)).values));
}

export function runViewOf(source: RunSource, id: string): Omit<RunView, 'explanation'> {
  const { store } = source;
  const run = recordOf(source, id);
  const plan = store.plans.get(run.workflow, run.version);
  const step = store.plans.stepOf(run);
  const need = run.status === 'blocked' ? undefined : needAt(run);
  const { tally, pass, deadlineAt } = run.context;
  const graph = dependencyGraphOf(source, id);
  const hrefOf = (other: string): string => `?${new URLSearchParams({ run: other })}`;
  const awaited = need === 'awaitSignals' ? store.awaited.require(id) : undefined;
  const dependencies = need === 'awaitDependencies' ? store.dependencies.require(id) : undefined;
  const calls = need ? store.calls.waitsOf(run) : [];
  const signals = awaited
    ? sortSignals(awaited).remaining
    : calls.flatMap(({ name, signal }) => (signal ? name : []));
  const mode = (awaited ?? dependencies)?.mode ?? (step && 'mode' in step ? step.mode : 'all');
  const of: Progress['of'] = awaited ? 'signals' : dependencies ? 'runs' : 'items';
  return {
    ...rowOf(run),
    version: run.version,
    parentId: run.parentId,
    deadlineAt: need && deadlineAt,
    revision: [run.nonce, run.transitions, run.status, run.step, run.phase, pass].join(),
    progress: need && tally && { ...tally, mode, of },
    gate: need && gateOf(source, run, calls),
    awaitedSignals: [...new Set(signals)].slice(0, MAX_LISTED),
    wasCompensated: run.wasCompensated,
    error: run.error && failureOf(run.error),
    undoErrors: {
      shown: Array.from({ length: Math.min(run.undoErrors, MAX_LISTED) }, (_, index) =>
        failureOf(store.undoErrors.require(id, index)),
      ),
      total: run.undoErrors,
    },
    chart: plan && plan.steps.length <= MAX_CHARTED_STEPS ? chartOf(plan, run) : undefined,
    dependencies: graph.edges.length > 0 ? draw(dependencyDiagram(graph, hrefOf)) : undefined,
    timeline: timelineOf(source, id).map((event) => ({ ...event, at: Number(event.at) })),
  };
}

function gateOf({ store }: RunSource, run: RunRecord, calls: readonly OpenCall[]): OpenGate | undefined {
  const shown = (name: string, kind: Gate, gateId: string, prompt: unknown): OpenGate => ({
    kind,
    gateId,
    name,
    isInScript: run.kind === 'script',
    prompt: prompt === undefined ? undefined : promptOf(prompt),
    answers: ANSWERS[kind],
  });
  const call = calls.find(({ gate }) => gate);
  if (call?.gate) return shown(call.name, call.gate.kind, call.gate.id, call.gate.prompt);
  const step = store.plans.stepOf(run);
  if (needAt(run) !== 'awaitAnswer' || step?.kind !== 'gate') return undefined;
  return shown(step.name, step.gate, gateIdOf(run.nonce, run.gateCount), store.prompts.get(run.id)?.prompt);
}

/** Text is for reading, so it goes without quotes and escapes. */
function promptOf(prompt: unknown): Preview {
  return typeof prompt === 'string' ? { key: '', text: clip(prompt, MAX_PROMPT_LENGTH) } : previewOf(prompt);
}

/** The engine's own messages begin with the workflow and step, which a row has already. */
function gistOf({ code, message, rootCause }: RunError): string {
  return rootCause?.message ?? (code === 'step_failed' ? message : code);
}

/** A long workflow takes a second to lay out, and the page asks for it every second. */
function chartOf(plan: Plan, { status, step, kind }: RunRecord): Shape {
  const key = JSON.stringify([plan, status, step, kind]);
  const chart = charts.get(key) ?? draw(planDiagram(plan, { status, step, kind }));
  if (charts.size === MAX_KEPT_CHARTS) charts.clear();
  charts.set(key, chart);
  return chart;
}

function recordOf(source: RunSource, id: string): RunRecord {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return run;
}

function failureOf({ code, message, step, stack, name: _name, ...rest }: RunError): Failure {
  const texts = { message: clip(message, MAX_ERROR_LENGTH), stack: stack && clip(stack, MAX_ERROR_LENGTH) };
  return { code, step, ...texts, details: previewOf(rest) };
}
