import type { DependencyGraph, GraphNode } from './dependency-graph.js';
import type { Arrow, Box, Diagram } from './diagram.js';
import { toneText } from './tones.js';

/** Arrows point from a waiter down to what it waits for. */
export function dependencyDiagram(
  { nodes, edges }: DependencyGraph,
  hrefOf?: (node: GraphNode) => string,
): Diagram {
  const boxes = nodes.map((node, position): Box => {
    const key = `n${position}`;
    if (node.kind === 'cut')
      return { key, lines: ['more, not shown'], shape: 'summary', href: hrefOf?.(node) };
    const tone = node.status;
    const href = position > 0 && tone !== 'missing' ? hrefOf?.(node) : undefined;
    if (node.kind === 'group') {
      const count = `${node.count.toLocaleString('en')} ${node.count === 1 ? 'run' : 'runs'}`;
      return { key, lines: [count, toneText(tone)], shape: 'summary', tone, href };
    }
    return { key, lines: linesOf(node), shape: 'plain', tone, isCurrent: position === 0, href };
  });
  const arrows = edges.map(({ from, to, relation }): Arrow => {
    const ends = { from: `n${from}`, to: `n${to}` };
    return relation === 'started' ? { ...ends, line: 'aside', label: 'started' } : { ...ends, line: 'main' };
  });
  return { title: `Dependencies of run ${boxes[0]?.lines[0]}`, form: 'tree', boxes, arrows };
}

function linesOf({ id, workflow, step, status, wait }: Extract<GraphNode, { kind: 'run' }>): string[] {
  const place = [workflow, step].filter((part) => part !== undefined).join(' · ');
  return [id, place, wait, toneText(status)].filter((line): line is string => Boolean(line));
}
