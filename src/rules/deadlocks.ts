import type { RunContext } from '../../machines/run.js';
import type { RunStatus } from '../contract/statuses.js';
import type { ScriptProgress } from './script/progress.js';
import type { Work } from './work.js';

/** A timeout is a way out, and so is whoever resumes a paused run or brings a blocked one's code back. */
export function isParked(run: {
  status: RunStatus;
  context: RunContext;
  kind?: string | undefined;
  script?: ScriptProgress | undefined;
}): boolean {
  if (run.kind === 'script' && !run.script?.waitsOnlyForRuns) return false;
  return run.status === 'waiting_for_workflows' && run.context.wakeAt === undefined;
}

/** A run that only the finishing of other runs can move on. */
export interface ParkedRun {
  /** How many more of its dependencies it needs. */
  readonly short: number;
  /** Higher for a run that parked later. */
  readonly order: number;
  readonly dependencies: Iterable<string>;
  /** It has yet to hear of any finish after this one. */
  readonly seenOrder?: number;
}

export interface WaitGraph {
  /** `able` is any unfinished run that is not parked: it may yet complete. So is one whose waiter has yet to hear. */
  standingOf(id: string, seenOrder?: number): 'finished' | 'able' | 'parked';
  /** Undefined if it has moved on during the search. */
  parkedRun(id: string): ParkedRun | undefined;
}

export interface Deadlocks {
  /** Each starts at its most recently parked run. */
  readonly cycles: string[][];
  /** Every run that cannot go on as things stand, on a cycle or behind one. */
  readonly stuck: string[];
  /** The links between runs that were read. */
  readonly cost: number;
}

interface Node {
  readonly id: string;
  short: number;
  order: number;
  readonly dependencies: Node[];
  readonly waiters: Node[];
}

/**
 * Finds the cycles, among the runs that the suspects wait for, that nothing outside them can break. A cycle
 * that waits on another is not one yet: breaking that other one may free it.
 */
export function* findDeadlocks(graph: WaitGraph, suspects: Iterable<string>): Work<Deadlocks> {
  const { nodes, cost } = yield* explore(graph, suspects);
  const freed = nodes.filter((node) => !isStuck(node));
  for (const node of freed) {
    for (const waiter of node.waiters) if (--waiter.short === 0) freed.push(waiter);
    yield;
  }
  const stuck = nodes.filter(isStuck);
  const cycles: string[][] = [];
  for (const root of yield* knots(stuck)) {
    const knot = [...(yield* spread(root, 'dependencies', new Map())).keys()];
    const cycle = yield* cycleThrough(knot.reduce((a, b) => (a.order > b.order ? a : b)));
    if (cycle) cycles.push(cycle);
  }
  return { cycles, stuck: stuck.map(({ id }) => id), cost };
}

function isStuck({ short }: Node): boolean {
  return short > 0;
}

function* explore(graph: WaitGraph, suspects: Iterable<string>): Work<{ nodes: Node[]; cost: number }> {
  const nodes = new Map<string, Node>();
  const nodeOf = (id: string): Node => {
    const node = nodes.get(id) ?? { id, short: 0, order: 0, dependencies: [], waiters: [] };
    nodes.set(id, node);
    return node;
  };
  let cost = 0;
  for (const id of suspects) {
    if (graph.standingOf(id) === 'parked') nodeOf(id);
    yield;
  }
  for (const node of nodes.values()) {
    const { short = 0, order = 0, dependencies = [], seenOrder } = graph.parkedRun(node.id) ?? {};
    Object.assign(node, { short, order });
    const parked: string[] = [];
    for (const id of dependencies) {
      const standing = nodes.has(id) ? 'parked' : graph.standingOf(id, seenOrder);
      if (standing === 'parked') parked.push(id);
      cost++;
      yield;
      if (standing === 'able' && --node.short === 0) break;
    }
    for (const dependency of isStuck(node) ? parked.map(nodeOf) : []) {
      node.dependencies.push(dependency);
      dependency.waiters.push(node);
    }
  }
  return { nodes: [...nodes.values()], cost };
}

/** One run from each group whose members all wait for each other, and for no stuck run outside it. */
function* knots(stuck: readonly Node[]): Work<Node[]> {
  // A root waits only for runs that it, or a later root, reached. So the last root is in such a group.
  const roots = yield* unreached(stuck);
  return yield* unreached(roots.reverse());
}

/** In order, each run that is not waiting, however indirectly, for one taken before it. */
function* unreached(candidates: readonly Node[]): Work<Node[]> {
  const reached = new Map<Node, Node>();
  const roots: Node[] = [];
  for (const node of candidates) {
    if (reached.has(node)) continue;
    roots.push(node);
    yield* spread(node, 'waiters', reached);
  }
  return roots;
}

/** Breadth first through stuck runs. Adds to `reached` each new one, with the run it was reached from. */
function* spread(
  start: Node,
  direction: 'dependencies' | 'waiters',
  reached: Map<Node, Node>,
): Work<Map<Node, Node>> {
  const queue = [start];
  reached.set(start, start);
  for (const node of queue) {
    for (const next of node[direction]) {
      if (reached.has(next) || !isStuck(next)) continue;
      reached.set(next, node);
      queue.push(next);
    }
    yield;
  }
  return reached;
}

/** The shortest. */
function* cycleThrough(start: Node): Work<string[] | undefined> {
  const reached = yield* spread(start, 'dependencies', new Map());
  const waiters = new Set(start.waiters);
  let node = [...reached.keys()].find((candidate) => waiters.has(candidate));
  if (node === undefined) return undefined;
  const backwards: string[] = [];
  for (; node !== start; node = reached.get(node) as Node) backwards.push(node.id);
  return [start.id, ...backwards.reverse()];
}
