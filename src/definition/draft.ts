import { quote } from '../contract/text.js';
import type { Definition, Naming } from './definition.js';
import { invalidDefinition, readArgument, stepName } from './rules.js';

/** The workflow so far, as the next step needs to know it. */
export type Draft = Definition;

export interface Placement {
  readonly name: string;
  readonly naming: Naming;
  /** Opens every message about this step. */
  readonly where: string;
}

export function describeWorkflow(name: string): string {
  return `Workflow ${quote(name)}`;
}

/** Places a step under the name its author gave it. `what` says where that name was written. */
export function placeNamed(draft: Draft, given: unknown, what: string): Placement {
  const name = readArgument(given, stepName, `${describeWorkflow(draft.name)}: ${what}`);
  const placement = place(draft, name);
  if (draft.steps.some((step) => step.name === name)) {
    throw invalidDefinition(placement.where, 'an earlier step has this name. Give each step its own.');
  }
  return placement;
}

/**
 * Places a step under its `name` option, or else one made from its method and key. Never from its
 * position: runs resume by name, so inserting a step should rename as few others as it can.
 */
export function placeStep(draft: Draft, method: string, key: unknown, options: unknown): Placement {
  const given = peekOption(options, 'name');
  if (given !== undefined) return placeNamed(draft, given, `option "name" of ${method}`);
  const base = typeof key === 'string' ? `${method}:${key.toWellFormed()}` : method;
  const taken = new Set<string>();
  for (const step of draft.steps) if (step.name.startsWith(base)) taken.add(step.name);
  let name = base;
  for (let repeat = 2; taken.has(name); repeat++) name = `${base}#${repeat}`;
  const hasSubject = typeof key === 'string' && key !== peekOption(options, 'resultKey');
  return place(draft, name, hasSubject ? 'subject' : 'method');
}

/** Reads an option before the options are checked, so that their errors can name the step. */
export function peekOption(options: unknown, option: string): unknown {
  const isPresent = typeof options === 'object' && options !== null && Object.hasOwn(options, option);
  return isPresent ? Reflect.get(options, option) : undefined;
}

export function place(draft: Draft, name: string, naming: Naming = 'given'): Placement {
  return { name, naming, where: `${describeWorkflow(draft.name)}, step ${quote(name)}` };
}
