import type { PlaceKind } from '../../machines/position.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

/** Runs that are alike for counting, and for deciding whether the code they need is there. */
export interface CensusGroup {
  readonly workflow: string;
  readonly version: number;
  readonly status: RunStatus;
  readonly isIdle: boolean;
  readonly step: string | undefined;
  readonly kind: PlaceKind | undefined;
  /** The one that they have a ticket for. */
  readonly queue: string | undefined;
  readonly edition: number;
  readonly codecs: string | undefined;
}

export interface CensusCount extends CensusGroup {
  count: number;
}

/** How many runs are at each step of each workflow, so that opening a store need not read them. */
export class Census {
  readonly #rows: Table<CensusCount[]>;
  #known: Map<string, CensusCount[]> | undefined;
  readonly #changed = new Set<string>();

  constructor(
    rows: Rows,
    private readonly derive: () => void,
  ) {
    this.#rows = new Table(rows, 'census', { derive() {} });
  }

  get #byWorkflow(): Map<string, CensusCount[]> {
    this.#known ??= new Map(Array.from(this.#rows.all(), ({ key, value }) => [key, value]));
    return this.#known;
  }

  groups(): CensusCount[] {
    this.derive();
    return [...this.#byWorkflow.values()].flat().filter(({ count }) => count !== 0);
  }

  /** Those that must have a saved plan. A failed run may stand for a dispatch of an unknown workflow. */
  groupsWithPlans(): CensusCount[] {
    return this.groups().filter(({ status }) => status !== 'failed');
  }

  countIn({ workflow, status, isIdle }: Pick<CensusGroup, 'workflow' | 'status' | 'isIdle'>): number {
    this.derive();
    return (this.#byWorkflow.get(workflow) ?? [])
      .filter((group) => group.status === status && group.isIdle === isIdle)
      .reduce((sum, { count }) => sum + count, 0);
  }

  add(
    { workflow, version, status, isIdle, step, kind, queue, edition, codecs }: CensusGroup,
    count: number,
  ): void {
    const groups = this.#byWorkflow.get(workflow) ?? [];
    this.#byWorkflow.set(workflow, groups);
    this.#changed.add(workflow);
    for (const group of groups) {
      if (group.step !== step || group.status !== status || group.isIdle !== isIdle) continue;
      if (group.version !== version || group.kind !== kind || group.queue !== queue) continue;
      if (group.edition !== edition || group.codecs !== codecs) continue;
      group.count += count;
      return;
    }
    groups.push({ workflow, version, status, isIdle, step, kind, queue, edition, codecs, count });
  }

  /** Call before each snapshot. */
  flush(): void {
    this.derive();
    for (const workflow of this.#changed) {
      const groups = this.#byWorkflow.get(workflow)?.filter(({ count }) => count !== 0) ?? [];
      if (groups.length > 0) {
        this.#byWorkflow.set(workflow, groups);
        this.#rows.put(workflow, groups);
      } else {
        this.#byWorkflow.delete(workflow);
        this.#rows.delete(workflow);
      }
    }
    this.#changed.clear();
  }
}
