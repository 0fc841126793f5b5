import { expect } from 'vitest';
import { WaitstateError } from '../../src/contract/errors.js';
import type { AnyWorkflow } from '../../src/contract/workflow.js';
import type { Definition } from '../../src/definition/definition.js';
import { definitionOf, workflow } from '../../src/definition/workflow.js';

export const noop = () => {};
export const base = workflow<{ one: string; many: string[]; agentWorkflowIds: string[] }>('orders');
export const child = workflow('child').step('work', noop);
export const everyKind = workflow('all', { compensateOnFailure: true, onCancel: noop })
  .step('a', noop, { compensate: noop })
  .forEach('items', noop)
  .parallel({ left: noop })
  .startWorkflows('items', 'child')
  .waitForWorkflows('ids')
  .runWorkflow('child')
  .waitForSignal('go')
  .waitForApproval()
  .delay('1s')
  .repeatUntil('a', () => true)
  .script('think', noop);

/** Passes what the types would refuse, as a JavaScript caller can. */
export const untyped = (value: unknown) => value as never;

export function defined(built: AnyWorkflow): Definition {
  return definitionOf(built) ?? expect.unreachable('not a workflow');
}

export const namesOf = (built: AnyWorkflow) => defined(built).steps.map((step) => step.name);
export const lastStep = (built: AnyWorkflow) => defined(built).steps.at(-1);

export function errorFrom(action: () => unknown): WaitstateError {
  try {
    action();
  } catch (error) {
    if (error instanceof WaitstateError) return error;
    throw error;
  }
  return expect.unreachable('nothing was thrown');
}
