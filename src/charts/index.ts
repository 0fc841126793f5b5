import type { Plan } from '../../machines/plan.js';
import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { dependencyDiagram } from './dependency-diagram.js';
import type { DependencyGraph } from './dependency-graph.js';
import { draw, type Shape } from './drawing.js';
import { diagramToMermaid } from './mermaid.js';
import { planDiagram } from './plan-diagram.js';

export { type DependencyGraph, dependencyGraphOf } from './dependency-graph.js';

/** The layout library recurses along the steps. */
const MAX_SVG_STEPS = 1_000;
/** What Mermaid draws unless its settings are changed. */
const MERMAID = { maxEdges: 500, maxTextSize: 50_000 };

export function planToMermaid(plan: Plan): string {
  return diagramToMermaid(planDiagram(plan));
}

/** What to tell someone whose chart is too large for Mermaid as it comes. */
export function mermaidWarning(plan: Plan): string | undefined {
  const diagram = planDiagram(plan);
  const needs = { maxEdges: diagram.arrows.length, maxTextSize: diagramToMermaid(diagram).length };
  const raised = Object.entries(needs).filter(([name, need]) => need > MERMAID[name as keyof typeof MERMAID]);
  if (raised.length === 0) return undefined;
  const settings = raised.map(([name, need]) => `${name} to ${need}`).join(' and ');
  const svg = plan.steps.length <= MAX_SVG_STEPS ? ' Or pass --format svg.' : '';
  return `Mermaid refuses a chart this large, unless you raise its ${settings}.${svg}`;
}

export function planToSvg(plan: Plan): string {
  if (plan.steps.length > MAX_SVG_STEPS) {
    const problem = `Workflow ${quote(plan.name)} has ${plan.steps.length} steps, and SVG is drawn for up to ${MAX_SVG_STEPS}.`;
    throw new WaitstateError(
      'limit_exceeded',
      `${problem} The dashboard lists a run's steps however many there are.`,
    );
  }
  return `${markup(draw(planDiagram(plan)))}\n`;
}

export function dependenciesToMermaid(graph: DependencyGraph): string {
  return diagramToMermaid(dependencyDiagram(graph));
}

export function dependenciesToSvg(graph: DependencyGraph): string {
  return `${markup(draw(dependencyDiagram(graph)))}\n`;
}

function markup(shape: Shape | string): string {
  if (typeof shape === 'string') return asText(shape);
  const [tag, attributes, ...children] = shape;
  const pairs = Object.entries(attributes).map(([name, value]) => ` ${name}="${asText(String(value))}"`);
  return `<${tag}${pairs.join('')}>${children.map(markup).join(tag === 'svg' ? '\n' : '')}</${tag}>`;
}

function asText(text: string): string {
  return text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
}
