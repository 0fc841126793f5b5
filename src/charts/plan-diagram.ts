import ms from 'ms';
import type { AnyStateNode, AnyTransitionDefinition } from 'xstate';
import type { Plan, StepPlan } from '../../machines/plan.js';
import { createWorkflowMachine } from '../../machines/workflow.js';
import type { RunRecord } from '../store/run-record.js';
import type { Arrow, Box, Diagram, Tone } from './diagram.js';
import { toneOf, toneText } from './tones.js';

type Place = Pick<RunRecord, 'status' | 'step' | 'kind'> & { readonly scriptGates?: number };

interface Exit {
  readonly target: AnyStateNode;
  readonly label: string | undefined;
}

/** Any step can be left by these, so they are drawn once, from a box that stands for all steps. */
const COMMON_EXITS = { 'step.failed': 'fails', cancel: 'is cancelled' };
const ORDINARY_EVENTS = new Set([...Object.keys(COMMON_EXITS), 'attempt.failed']);
const EVENT_LABELS: Readonly<Record<string, string>> = {
  'step.jumped': 'jump',
  'loop.repeated': 'repeat',
  'gate.rejected': 'rejected',
};

const keyOf = (state: AnyStateNode): string => `s${state.order}`;
const transitionsOf = (state: AnyStateNode): AnyTransitionDefinition[] => [
  ...[...state.transitions.values()].flat(),
  ...(state.always ?? []),
];

/** One box for each top-level state of the workflow's machine. With a run, its place is lit. */
export function planDiagram(plan: Plan, run?: Place): Diagram {
  const states: AnyStateNode[] = Object.values(createWorkflowMachine(plan).states);
  const steps = states.slice(0, plan.steps.length);
  // Without `compensateOnFailure`, only the call `compensate` leads there.
  const showsFailing = plan.compensateOnFailure || run?.kind === 'failing';
  const ends = states
    .slice(steps.length)
    .filter(({ key }) => (steps.length > 0 || key === 'completed') && (key !== 'failing' || showsFailing));
  const completed = ends.find(({ key }) => key === 'completed') as AnyStateNode;
  const boxes: Box[] = [];
  const arrows: Arrow[] = [];

  for (const [index, state] of steps.entries()) {
    const step = plan.steps[index] as StepPlan;
    const from = keyOf(state);
    const next = steps[index + 1] ?? completed;
    const tone = run?.step === step.name ? toneOf(run) : undefined;
    boxes.push(lit({ key: from, lines: [step.name, describe(step)], shape: 'plain' }, tone));
    for (const { target, label } of exitsOf(state, step, next)) {
      if (target !== commonTarget(state, 'step.failed')) {
        const isNext = target === next && label !== 'jump';
        arrows.push({ from, to: keyOf(target), line: isNext ? 'main' : 'aside', label });
        continue;
      }
      // A small end of its own, since long lines from every step to one box would cross everything.
      const key = `${from}end`;
      boxes.push({ key, lines: [target.key === 'failed' ? 'failed' : 'undo, fail'], shape: 'end' });
      arrows.push({ from, to: key, line: 'failure', label });
    }
  }

  for (const state of ends) {
    const isHere = run && (run.kind === state.key || run.status === state.key);
    boxes.push(lit(endBox(state, plan), isHere ? run.status : undefined));
    const targets = phasesOf(state)
      .flatMap(transitionsOf)
      .flatMap(({ target }) => target ?? []);
    for (const target of new Set(targets.filter(({ parent }) => parent !== state)))
      arrows.push({ from: keyOf(state), to: keyOf(target), line: 'main' });
  }

  if (steps[0]) {
    boxes.push({ key: 'any', lines: ['any step'], shape: 'summary' });
    arrows.push({ from: keyOf(completed), to: 'any', line: 'spacer' });
    for (const [event, label] of Object.entries(COMMON_EXITS)) {
      const line = event === 'cancel' ? 'aside' : 'failure';
      arrows.push({ from: 'any', to: keyOf(commonTarget(steps[0], event)), line, label });
    }
  }
  return { title: `Workflow ${plan.name}, version ${plan.version}`, form: 'line', boxes, arrows };
}

function phasesOf(state: AnyStateNode): AnyStateNode[] {
  return Object.values(state.states);
}

function commonTarget(state: AnyStateNode, event: string): AnyStateNode {
  return state.transitions.get(event)?.[0]?.target?.[0] as AnyStateNode;
}

/** The ways out of a step that are particular to it, one for each place that they lead to. */
function exitsOf(state: AnyStateNode, step: StepPlan, next: AnyStateNode): Exit[] {
  const labels = new Map<AnyStateNode, Set<string>>();
  const add = (target: AnyStateNode, label: string | undefined): void => {
    const known = labels.get(target) ?? new Set();
    labels.set(target, label === undefined ? known : known.add(label));
  };
  const timeout = 'timeoutMs' in step && step.timeoutMs !== undefined ? exactly(step.timeoutMs) : undefined;

  for (const { eventType, target: [target] = [] } of phasesOf(state).flatMap(transitionsOf)) {
    if (target === undefined || ORDINARY_EVENTS.has(eventType)) continue;
    if (target.parent !== state) {
      const isPlain = target === next && eventType !== 'step.jumped';
      add(target, isPlain ? undefined : (EVENT_LABELS[eventType] ?? eventType));
      continue;
    }
    // In a phase with no way out, the host fails the step.
    const failed = transitionsOf(target).length === 0 ? commonTarget(state, 'step.failed') : undefined;
    if (eventType === 'timer.fired' && timeout)
      add(failed ?? next, failed ? `after ${timeout}` : `done, or after ${timeout}`);
    else if (failed && step.kind === 'loop' && Number.isFinite(step.maxIterations))
      add(failed, `after ${step.maxIterations} ${step.maxIterations === 1 ? 'pass' : 'passes'}`);
  }
  return Array.from(labels, ([target, all]) => ({ target, label: [...all].join(', ') || undefined }));
}

/** In the largest unit that needs no rounding. */
function exactly(milliseconds: number): string {
  const unit = (['d', 'h', 'm', 's'] as const).find((name) => milliseconds % ms(`1${name}`) === 0) ?? 'ms';
  return `${milliseconds / ms(`1${unit}`)}${unit}`;
}

function describe(step: StepPlan): string {
  const details: string[] = [step.kind];
  if ('gate' in step) details.push(step.gate);
  if ('mode' in step) details.push(step.mode);
  if ('isCompensable' in step && step.isCompensable && step.kind !== 'script') details.push('can be undone');
  return details.join(' · ');
}

function endBox(state: AnyStateNode, { steps, hasOnCancel }: Plan): Box {
  const key = keyOf(state);
  if (phasesOf(state).length === 0) return { key, lines: [state.key], shape: 'end' };
  const canUndo = steps.some((step) => 'isCompensable' in step && step.isCompensable);
  const work = [canUndo && 'undo steps', hasOnCancel && 'onCancel' in state.states && 'onCancel'];
  return { key, lines: [work.filter(Boolean).join(', '), 'compensation'], shape: 'plain' };
}

function lit(box: Box, tone: Tone | undefined): Box {
  if (tone === undefined) return box;
  const lines = box.shape === 'end' ? [toneText(tone)] : [...box.lines, toneText(tone)];
  return { ...box, lines, tone, isCurrent: true };
}
