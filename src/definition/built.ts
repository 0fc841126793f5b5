import { sharedByCopies } from '../contract/copies.js';
import type { OptionRule } from '../contract/options.js';
import type { Definition } from './definition.js';
import { workflowName } from './rules.js';

const definitions = sharedByCopies('definitions', () => new WeakMap<object, Definition>());

export function remember(workflow: object, definition: Definition): void {
  definitions.set(workflow, definition);
}

/** Undefined for anything that `workflow()` did not make. */
export function definitionOf(value: unknown): Definition | undefined {
  return typeof value === 'object' && value !== null ? definitions.get(value) : undefined;
}

export const childWorkflow: OptionRule<Definition | string> = {
  expected: 'a workflow made by workflow(), or the name of a registered one',
  parse: (value) => definitionOf(value) ?? workflowName.parse(value),
};
