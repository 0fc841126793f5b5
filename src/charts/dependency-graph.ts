import { childId } from '../rules/identity.js';
import { isRunDamage, unknownRun } from '../rules/refusals.js';
import { dependencyListsOf, isWaitingFor, waitersOf } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';
import type { Tone } from './diagram.js';
import { toneOf } from './tones.js';

/** The filter that lists the runs on one side of another. */
export type Neighbours = Partial<Record<'dependencyOf' | 'dependsOn' | 'parentId', string>>;

export type GraphNode =
  | { kind: 'run'; id: string; status: Tone; workflow?: string; step?: string; wait?: string }
  /** Runs of one wide wait that have the same status. */
  | { kind: 'group'; status: Tone; count: number; among: Neighbours }
  /** The graph goes on, but was cut here. */
  | { kind: 'cut'; among: Neighbours };

/** `from` and `to` are positions in `nodes`. */
interface GraphEdge {
  from: number;
  to: number;
  relation: 'waitsFor' | 'started';
}

/** The first node is the run that was asked for. */
export interface DependencyGraph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

/** A run with more neighbours on one side than this has them summarised. */
const MAX_WIDTH = 5;
const MAX_DEPTH = { down: 5, up: 2 };
/** Once the graph has this many nodes, or has read this many runs, it follows no more. */
const MAX_NODES = 30;
const MAX_READS = 50_000;

/** Undefined for an id that no run has. */
type Found = RunRecord | 'damaged' | undefined;

type Direction = keyof typeof MAX_DEPTH;

interface Visit {
  readonly run: RunRecord;
  readonly direction: Direction;
  readonly depth: number;
}

/** What a run waits for or started, and what waits for it or started it. Small, whatever the store holds. */
export function dependencyGraphOf(source: RunSource, id: string): DependencyGraph {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return new Explorer(source).around(run);
}

class Explorer {
  readonly #nodes: GraphNode[] = [];
  readonly #edges = new Map<string, GraphEdge>();
  readonly #positions = new Map<string, number>();
  readonly #queue: Visit[] = [];
  #reads = 0;

  constructor(private readonly source: RunSource) {}

  around(run: RunRecord): DependencyGraph {
    this.#addRun(run.id, run);
    this.#queue.push({ run, direction: 'up', depth: 0 }, { run, direction: 'down', depth: 0 });
    for (const visit of this.#queue) {
      try {
        this.#follow(visit);
      } catch (error) {
        // The graph ends at a neighbour whose waits cannot be read.
        if (!isRunDamage(error) || error.id === run.id) throw error;
      }
    }
    return { nodes: this.#nodes, edges: [...this.#edges.values()] };
  }

  #isAwaitedBy(waiter: string, { id }: RunRecord): boolean {
    const record = this.source.peek(waiter);
    return record !== undefined && isWaitingFor(this.source.store, record, id);
  }

  #follow(visit: Visit): void {
    const { store } = this.source;
    const { run, direction, depth } = visit;
    if (direction === 'up') {
      this.#connect(visit, 'waitsFor', waitersOf(this.source, run.id));
      const { parentId } = run;
      if (depth === 0 && parentId !== undefined && !this.#isAwaitedBy(parentId, run))
        this.#connect(visit, 'started', [parentId]);
      return;
    }
    const lists = dependencyListsOf(store, run);
    for (const { ids, missing } of lists) this.#connect(visit, 'waitsFor', ids, new Set(missing));
    if (lists.length === 0 && depth === 0) this.#connect(visit, 'started', childrenOf(run));
  }

  #connect(
    visit: Visit,
    relation: GraphEdge['relation'],
    ids: Iterable<string>,
    missing?: Set<string>,
  ): void {
    const { run, direction, depth } = visit;
    const link = (other: number): void => {
      const own = this.#positions.get(run.id) as number;
      const [from, to] = direction === 'down' ? [own, other] : [other, own];
      this.#edges.set(`${from} ${to}`, { from, to, relation });
    };
    const among = {
      [direction === 'up' ? 'dependsOn' : relation === 'started' ? 'parentId' : 'dependencyOf']: run.id,
    };
    const isFull = depth >= MAX_DEPTH[direction] || (depth > 0 && this.#nodes.length >= MAX_NODES);
    // Each side of the first run has its own allowance, so that a crowd of waiters hides no dependency.
    if (depth === 0) this.#reads = 0;
    const groups = new Map<Tone, { shown: [string, Found][]; count: number }>();
    let total = 0;
    for (const id of ids) {
      const position = missing?.has(id) ? undefined : this.#positions.get(id);
      if (position !== undefined) {
        link(position);
        continue;
      }
      if (isFull || this.#reads++ >= MAX_READS) {
        link(this.#nodes.push({ kind: 'cut', among }) - 1);
        break;
      }
      const record = missing?.has(id) ? undefined : this.#find(id);
      const status = record === 'damaged' ? 'blocked' : record ? toneOf(record) : 'missing';
      const group = groups.get(status) ?? { shown: [], count: 0 };
      groups.set(status, group);
      if (group.count++ < MAX_WIDTH) group.shown.push([id, record]);
      total++;
    }

    for (const [status, { shown, count }] of groups) {
      // One run stands as an example of its group, unless there is nothing to look into.
      const examples = total <= MAX_WIDTH || count === 1 ? count : Number(status !== 'completed');
      for (const [id, record] of shown.slice(0, examples)) {
        link(this.#addRun(id, record));
        if (record && record !== 'damaged') this.#queue.push({ run: record, direction, depth: depth + 1 });
      }
      if (count > examples)
        link(this.#nodes.push({ kind: 'group', status, count: count - examples, among }) - 1);
    }
  }

  #find(id: string): Found {
    try {
      return this.source.peek(id);
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      return 'damaged';
    }
  }

  #addRun(id: string, run: Found): number {
    if (!this.#positions.has(id)) this.#positions.set(id, this.#nodes.length);
    if (run === undefined) return this.#nodes.push({ kind: 'run', id, status: 'missing' }) - 1;
    if (run === 'damaged') return this.#nodes.push({ kind: 'run', id, status: 'blocked', wait: run }) - 1;
    const { workflow, status, step, context } = run;
    // A script has the status of its oldest wait.
    const tally =
      status === 'waiting_for_workflows'
        ? (context.tally ?? this.source.store.calls.waitsOf(run)[0]?.runs?.tally)
        : undefined;
    const done = tally && tally.succeeded + (tally.settles ? tally.failed : 0);
    const wait = tally && tally.total > 1 && { wait: `${done} of ${tally.needed} needed` };
    const node = { id, status: toneOf(run), workflow, ...(step !== undefined && { step }), ...wait };
    return this.#nodes.push({ kind: 'run', ...node }) - 1;
  }
}

function* childrenOf({ groups }: RunRecord): Generator<string, void> {
  for (const { prefix, count } of groups)
    for (let index = 0; index < count; index++) yield childId(prefix, index);
}
