import type { Tally } from '../../machines/tally.js';
import type { RunError } from '../contract/errors.js';
import type { ForEachStep, ParallelStep } from '../definition/definition.js';
import { fingerprint } from '../state/fingerprint.js';
import type { Layer } from '../state/layers.js';
import type { ValueLimits } from '../state/measure.js';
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
