import type { PlaceKind } from '../../machines/position.js';
import type { RunStatus } from '../contract/statuses.js';
import type { Rows } from './rows.js';

/** Runs that are alike for counting, and for deciding whether the code they need is there. */
export interface Cohort {
  readonly workflow: string;
  readonly version: number;
  readonly status: RunStatus;
  readonly step: string | undefined;
  readonly kind: PlaceKind | undefined;
}

export interface CohortCount extends Cohort {
  count: number;
}

const PREFIX = 'census/';

/** How many runs are at each step of each workflow, so that opening a store need not read them. */
export class Census {
  readonly #byWorkflow = new Map<string, CohortCount[]>();
  readonly #changed = new Set<string>();

  constructor(private readonly rows: Rows) {
    for (const { key, value } of rows.scanAll<CohortCount[]>(PREFIX)) this.#byWorkflow.set(key, value);
  }

  cohorts(): CohortCount[] {
    return [...this.#byWorkflow.values()].flat();
  }

  countOn({ workflow, status }: Pick<Cohort, 'workflow' | 'status'>): number {
    const cohorts = this.#byWorkflow.get(workflow) ?? [];
    return cohorts.reduce((sum, cohort) => sum + (cohort.status === status ? cohort.count : 0), 0);
  }

  add({ workflow, version, status, step, kind }: Cohort, count: number): void {
    const cohorts = this.#byWorkflow.get(workflow) ?? [];
    this.#byWorkflow.set(workflow, cohorts);
    this.#changed.add(workflow);
    for (const cohort of cohorts) {
      if (cohort.step !== step || cohort.status !== status) continue;
      if (cohort.version !== version || cohort.kind !== kind) continue;
      cohort.count += count;
      return;
    }
    cohorts.push({ workflow, version, status, step, kind, count });
  }

  flush(): void {
    for (const workflow of this.#changed) {
      const cohorts = this.#byWorkflow.get(workflow)?.filter(({ count }) => count !== 0) ?? [];
      if (cohorts.length > 0) {
        this.#byWorkflow.set(workflow, cohorts);
        this.rows.put(PREFIX + workflow, cohorts);
      } else {
        this.#byWorkflow.delete(workflow);
        this.rows.delete(PREFIX + workflow);
      }
    }
    this.#changed.clear();
  }
}
