import type { Tally } from '../../machines/tally.js';
import type { RunError } from '../contract/errors.js';
import type { ForEachStep, ParallelStep } from '../definition/definition.js';
import type { ForEachResult } from '../definition/types/for-each.js';
import { fingerprint } from '../state/fingerprint.js';
import { EMPTY_LAYER, type Layer } from '../state/layers.js';
import { NO_LIMITS, type ValueLimits } from '../state/measure.js';
import { type State, valueAt } from '../state/state.js';
import { StepFailure } from './failure.js';
import { adoptObject } from './values.js';

/** What has become of one `forEach` item or `parallel` branch. `order` counts the items that had ended the same way before it. */
export type ItemProgress =
  | readonly [status: 'succeeded', output: unknown, order: number]
  | readonly [status: 'failed', error: RunError, order: number]
  | readonly [status: 'retrying', attempt: number, wakeAt: number];

/** How far the items have come, so that a run can leave memory and go on without reading all of them. */
export interface ItemWindow {
  /** Those before this index have all ended. */
  ended: number;
  /** So many, at the end, have never begun. */
  unbegun: number;
  /** Of the results so far. */
  sizeBytes: number;
  /** When the nearest retry is due. */
  retryAt: number | undefined;
}

/** Whether the outputs of one key's items also belong to the other's. A state stands still while its items run. */
export function isSameList({ values }: Layer, key: string, otherKey: string): boolean {
  return key === otherKey || fingerprint(valueAt(values, key)) === fingerprint(valueAt(values, otherKey));
}

/** `progress` is indexed like `items`. */
export function forEachPatch(
  step: ForEachStep,
  items: readonly unknown[],
  progress: readonly (ItemProgress | undefined)[],
  limits: ValueLimits,
): Layer {
  const results: object[] = [];
  const failures: object[] = [];
  let winner: object | undefined;
  progress.forEach((entry, index) => {
    if (entry?.[0] === 'failed') failures.push({ index, item: items[index], error: entry[1] });
    if (entry?.[0] !== 'succeeded') return;
    results.push({ index, item: items[index], output: entry[1] });
    if (entry[2] === 0) winner = results.at(-1);
  });
  const counts = { total: items.length, succeeded: results.length, failed: failures.length };
  return adoptObject('the result', { [step.resultKey]: { ...counts, winner, results, failures } }, limits);
}

/** Later branches win, whatever order they finished in. */
export function parallelPatch(progress: readonly (ItemProgress | undefined)[], limits: ValueLimits): Layer {
  const patches = progress.map((entry) => (entry?.[0] === 'succeeded' ? (entry[1] as State) : {}));
  return adoptObject('the result', Object.fromEntries(patches.flatMap(Object.entries)), limits);
}

/** For an undo: the patch of a step of which these parts have ended, besides those in its `result`, if it has one. */
export function piecesPatch(
  step: ForEachStep | ParallelStep,
  state: State,
  hasResult: boolean,
  ended: readonly (readonly [index: number, progress: ItemProgress])[],
): Layer {
  const progress: (ItemProgress | undefined)[] = [];
  if (hasResult && step.kind === 'parallel') return EMPTY_LAYER;
  if (hasResult && step.kind === 'forEach') {
    const { results, failures, winner } = valueAt(state, step.resultKey) as ForEachResult<unknown, unknown>;
    for (const { index, error } of failures) progress[index] = ['failed', error, 1];
    for (const { index, output } of results)
      progress[index] = ['succeeded', output, index === winner?.index ? 0 : 1];
  }
  let hasWinner = progress.some((one) => one?.[0] === 'succeeded');
  for (const [index, one] of ended.toSorted((a, b) => a[1][2] - b[1][2])) {
    if (progress[index]?.[0] === 'succeeded') continue;
    progress[index] = one[0] === 'succeeded' ? ['succeeded', one[1], hasWinner ? 1 : 0] : one;
    hasWinner ||= one[0] === 'succeeded';
  }
  if (step.kind === 'parallel') return parallelPatch(progress, NO_LIMITS);
  const items = valueAt(state, step.itemsKey);
  return forEachPatch(step, Array.isArray(items) ? items : [], progress, NO_LIMITS);
}

/** The first item to give up is the cause, if there was one. */
export function forEachError(
  workflow: string,
  step: ForEachStep | ParallelStep,
  { total, needed }: Tally,
  progress: readonly (ItemProgress | undefined)[],
): RunError {
  for (const entry of progress) if (entry?.[0] === 'failed' && entry[2] === 0) return entry[1];
  const message = `the step needs ${needed} of the items to succeed, but there are ${total}.`;
  return new StepFailure('wait_unsatisfiable', message, { dependencies: [] }).at(workflow, step.name);
}
