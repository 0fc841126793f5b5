import type { Limits } from '../contract/limits.js';
import { isCount } from '../contract/options.js';
import { quote, show } from '../contract/text.js';
import type { Selector } from '../definition/definition.js';
import type { Layer } from '../state/layers.js';
import { valueAt } from '../state/state.js';
import type { View } from '../state/views.js';
import { StepFailure, select } from './failure.js';

/** An absent key is never read as empty: that would let a typo pass as work done. */
export function readKey(state: Layer, key: string, hint = ''): unknown {
  const value = valueAt(state.values, key);
  if (value !== undefined) return value;
  const advice = `Give it as input, or return it from an earlier step.${hint}`;
  throw new StepFailure('invalid_state', `the state has no key ${quote(key)}. ${advice}`);
}

export function readItems(state: Layer, key: string, limits: Required<Limits>): readonly unknown[] {
  const items = readKey(state, key);
  if (!Array.isArray(items)) {
    throw new StepFailure(
      'invalid_state',
      `state key ${quote(key)} must hold an array, but holds ${show(items)}.`,
    );
  }
  checkWidth(`state key ${quote(key)}`, items.length, limits);
  return items;
}

export function checkWidth(what: string, count: number, { maxItems }: Required<Limits>): void {
  if (count <= maxItems) return;
  const advice = 'Split the work, or raise the limit.';
  throw new StepFailure(
    'limit_exceeded',
    `${what} has ${count} items, more than maxItems (${maxItems}). ${advice}`,
  );
}

export function readQueueKey(queueKey: Selector | undefined, view: View): string | undefined {
  if (queueKey === undefined) return undefined;
  const selected = select('the queueKey function', () => queueKey(view()));
  if (typeof selected === 'string') return selected;
  throw new StepFailure(
    'invalid_state',
    `the queueKey function must return a string, but gave ${show(selected)}.`,
  );
}

export function readQuorum(quorum: number | Selector | undefined, view: View): number | undefined {
  if (typeof quorum !== 'function') return quorum;
  const selected = select('the quorum function', () => quorum(view()));
  if (isCount(selected)) return selected;
  const expected = 'a whole number of 1 or more';
  throw new StepFailure(
    'invalid_state',
    `the quorum function must return ${expected}, but gave ${show(selected)}.`,
  );
}
