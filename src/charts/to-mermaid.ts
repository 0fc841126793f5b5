import { WaitstateError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import type { AnyWorkflow } from '../contract/workflow.js';
import { definitionOf } from '../definition/built.js';
import { machineOf, planOf } from '../definition/machine.js';
import { diagramToMermaid } from './mermaid.js';
import { planDiagram } from './plan-diagram.js';

/** Draws a workflow as a Mermaid flowchart, with one box for each step. */
export function toMermaid(workflow: AnyWorkflow): string {
  const definition = definitionOf(workflow);
  if (definition === undefined) {
    const message = `toMermaid() takes a workflow made by workflow(), but was given ${show(workflow)}.`;
    throw new WaitstateError('invalid_argument', message);
  }
  // Throws for a branch that names no step.
  machineOf(definition);
  return diagramToMermaid(planDiagram(planOf(definition)));
}
