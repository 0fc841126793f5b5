import type { Plan } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import { dependencyDiagram } from '../charts/dependency-diagram.js';
import { dependencyGraphOf, type GraphNode } from '../charts/dependency-graph.js';
import { draw, type Shape } from '../charts/drawing.js';
import { planDiagram } from '../charts/plan-diagram.js';
import type { RunError } from '../contract/errors.js';
import { adviceFor } from '../operator/advice.js';
import { ANSWERS } from '../rules/gates.js';
import { drain } from '../rules/work.js';
import { copyOut } from '../state/copy.js';
import { awaitedSignalsOf } from '../store/awaited-signals.js';
import { hasOwner } from '../store/open.js';
import type { RunRecord } from '../store/run-record.js';
import { dependentsOf } from '../views/downstream.js';
import { shownError } from '../views/error.js';
import { explanationOf } from '../views/explain.js';
import type { RunSource } from '../views/source.js';
import { timelineOf } from '../views/timeline.js';
import { sortSignals } from '../views/waits.js';
import { type AskingGate, gatesOf } from './gates.js';
import { rowOf } from './lists.js';
import { previewOf } from './preview.js';
import { detailsOf, recordOf } from './values.js';
import type { OpenStore } from './watched-store.js';
import type { Failure, OpenGate, Preview, Progress, RunView } from './wire.js';

const MAX_TEXT_LENGTH = 5_000;
const MAX_LISTED = 20;
/** Laying out more steps than this would hold up every refresh. */
const MAX_CHARTED_STEPS = 300;
const MAX_KEPT_CHARTS = 20;

const charts = new Map<string, Shape>();

export function runViewOf(source: RunSource, id: string, { path, pending }: OpenStore): RunView {
  const { store, decoder } = source;
  const run = recordOf(source, id);
  const { version, parentId, forkedFrom, wasCompensated, context } = run;
  const plan = store.plans.get(run.workflow, version);
  const isLive = run.status !== 'blocked' && needAt(run) !== undefined;
  const explanation = drain(explanationOf(source, id, { now: Date.now(), hasOwner: hasOwner(path) }));
  const graph = dependencyGraphOf(source, id);
  const [gate, ...laterGates] = [...gatesOf(source, run)]
    .slice(0, MAX_LISTED)
    .map((one) => openGateOf(run, one));
  return {
    ...rowOf(source, run),
    ...{ version, parentId, forkedFrom, wasCompensated, explanation, gate, laterGates },
    ...(isLive ? waitOf(source, run) : { deadlineAt: undefined, progress: undefined, awaitedSignals: [] }),
    advice: adviceFor(source, explanation, path),
    revision: revisionOf(run),
    isPaused: context.isPaused === true,
    childCount: run.startedChildren,
    hasWaited: run.waitCount > 0,
    hasDependents: !dependentsOf(store, id).next().done,
    hasStream: run.hasEmitted,
    hasUndos: context.undos > 0,
    pending: pending.of(store, id),
    error: run.error && failureOf(copyOut(shownError(run, run.error), decoder)),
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

function revisionOf(run: RunRecord): string {
  const { nonce, createdAt, transitions, status, step, phase, finishOrder, sentBack, script, context } = run;
  return [
    nonce,
    createdAt,
    transitions,
    status,
    step,
    phase,
    finishOrder,
    sentBack,
    script?.places,
    context.pass,
  ].join();
}

function waitOf(
  { store }: RunSource,
  run: RunRecord,
): Pick<RunView, 'deadlineAt' | 'progress' | 'awaitedSignals'> {
  const need = needAt(run);
  const step = store.plans.stepOf(run);
  const awaited = need === 'awaitSignals' ? awaitedSignalsOf(run) : undefined;
  const calls = store.calls.waitsOf(run);
  const call = calls.find(({ runs }) => runs?.tally);
  const dependencies = call
    ? store.waits.ofCall(run, call)
    : need === 'awaitDependencies'
      ? store.waits.declaredOf(run)
      : undefined;
  const signals = awaited
    ? sortSignals(awaited).remaining
    : calls.flatMap(({ name, signal }) => (signal ? name : []));
  const mode = (awaited ?? dependencies)?.mode ?? (step && 'mode' in step ? step.mode : 'all');
  const of: Progress['of'] = awaited ? 'signals' : dependencies ? 'runs' : 'items';
  const tally = call?.runs?.tally ?? run.context.tally;
  return {
    deadlineAt: run.context.deadlineAt,
    progress: tally && { ...tally, mode, of },
    awaitedSignals: [...new Set(signals)].slice(0, MAX_LISTED),
  };
}

function openGateOf(run: RunRecord, { prompt, ...gate }: AskingGate): OpenGate {
  const shown = prompt === undefined ? undefined : promptOf(prompt);
  return { ...gate, isInScript: run.kind === 'script', prompt: shown, answers: ANSWERS[gate.kind] };
}

/** Text is for reading, so it goes without quotes and escapes. */
function promptOf(prompt: unknown): Preview {
  if (typeof prompt !== 'string') return previewOf(prompt);
  return { key: '', text: prompt.slice(0, MAX_TEXT_LENGTH), isCut: prompt.length > MAX_TEXT_LENGTH };
}

function hrefOf(node: GraphNode): string {
  if (node.kind === 'run') return `?${new URLSearchParams({ run: node.id })}`;
  const status = node.kind === 'group' && {
    status: node.status === 'gate' ? 'waiting_for_signal' : node.status,
  };
  return `?${new URLSearchParams({ ...node.among, ...status })}`;
}

/** A long workflow takes a second to lay out, and the page asks for it every second. */
function chartOf(plan: Plan, { status, step, kind, scriptGates }: RunRecord): Shape {
  const place = { status, step, kind, scriptGates };
  const key = JSON.stringify([plan, place]);
  const chart = charts.get(key) ?? draw(planDiagram(plan, place));
  if (charts.size === MAX_KEPT_CHARTS) charts.clear();
  charts.set(key, chart);
  return chart;
}

function failureOf(error: RunError): Failure {
  const { code, message, step, stack, cause } = error;
  const cut: string[] = [];
  const start = (text: string, path: string): string => {
    if (text.length > MAX_TEXT_LENGTH) cut.push(path);
    return text.slice(0, MAX_TEXT_LENGTH);
  };
  const causes: Failure['causes'] = [];
  for (let next = cause; next; next = next.cause)
    causes.push({
      name: next.name,
      message: start(next.message, `${'cause.'.repeat(causes.length + 1)}message`),
    });
  const texts = { message: start(message, 'message'), stack: stack && start(stack, 'stack') };
  return { code, step, ...texts, causes, cut, details: previewOf(detailsOf(error)) };
}
