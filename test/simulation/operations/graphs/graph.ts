import type { Store } from '../../../../src/store/store.js';
import type { Untyped } from '../../kinds/kind.js';
import type { Runs, Saved } from '../ledger.js';
import type { Node } from './scenario.js';

/** The runs on disk at one moment, related by plain scans and no index. */
export class Graph {
  readonly runs: Runs;
  readonly all: readonly Saved[];
  readonly #waitedFor: ReadonlyMap<string, readonly string[]>;

  constructor(
    readonly nodes: readonly Node[],
    runs: Runs,
    store: Store,
  ) {
    this.runs = new Map(runs);
    this.all = [...runs.values()].sort((a, b) => a.record.sequence - b.record.sequence);
    this.#waitedFor = new Map(
      this.all.map(({ id, record }) => [id, [...store.waits.dependenciesOf(record)]]),
    );
  }

  nodeOf({ workflow }: Saved): Node | undefined {
    return this.nodes.find(({ id }) => id === workflow);
  }

  parentOf({ parentId }: Saved): Saved | undefined {
    return this.runs.get(parentId as string);
  }

  /** Those that it has waited for, or will. */
  needsOf(run: Saved): string[] {
    return [...(this.nodeOf(run)?.from ?? []), ...(this.#waitedFor.get(run.id) ?? [])];
  }

  /** The roots, and the runs that `links` leads from to any of them, however indirectly. */
  reach(roots: readonly Saved[], links = (run: Saved): readonly unknown[] => this.needsOf(run)): Saved[] {
    const found = new Set(roots);
    for (const { id } of found) for (const run of this.all) if (links(run).includes(id)) found.add(run);
    return [...found];
  }

  /** Newest first. */
  matching(filter: Untyped): Saved[] {
    const meets = (run: Saved, key: string, wanted: Untyped): boolean => {
      const { id, status, parentId, createdAt, isFinished, timeline } = run;
      const finishedAt = isFinished ? timeline.findLast(([type]) => type === status)?.[1] : undefined;
      const tests = {
        tags: () => Object.entries(wanted).every(([name, value]) => this.#tagsOf(run)[name] === value),
        status: () => [wanted].flat().includes(status),
        parentId: () => parentId === wanted,
        dependsOn: () => this.#waitedFor.get(id)?.includes(wanted),
        dependencyOf: () => this.#waitedFor.get(wanted)?.includes(id),
        // Approvals are the only gates here, and there are no signals.
        waitType: () => status === 'waiting_for_signal',
        createdAfter: () => createdAt >= wanted,
        createdBefore: () => createdAt < wanted,
        finishedAfter: () => finishedAt !== undefined && finishedAt >= wanted,
        finishedBefore: () => finishedAt !== undefined && finishedAt < wanted,
      };
      return Boolean(tests[key]());
    };
    return this.all
      .filter((run) => Object.entries(filter).every(([key, wanted]) => meets(run, key, wanted)))
      .reverse();
  }

  /** Those that it should have: a child inherits them, and a fork has its original's. */
  #tagsOf(run: Saved): Record<string, string> {
    const node = this.nodeOf(run);
    return node ? { team: node.team, node: node.id } : this.#tagsOf(this.parentOf(run) as Saved);
  }
}
