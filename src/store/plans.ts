import { isDeepStrictEqual } from 'node:util';
import type { Plan, StepPlan } from '../../machines/plan.js';
import type { StoredPlan } from '../rules/editions.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';
import { Table, under } from './table.js';

const prefixOf = (workflow: string): string => `${workflow}\0`;

/** Each workflow version as it was last registered, for those who read the store without its code. */
export class Plans {
  readonly #plans: Table<StoredPlan>;

  constructor(rows: Rows) {
    this.#plans = new Table(rows, 'plan');
  }

  get(workflow: string, version: number): StoredPlan | undefined {
    return this.#plans.get(prefixOf(workflow) + sortable(version));
  }

  stepOf(run: Pick<RunRecord, 'workflow' | 'version' | 'step' | 'edition'>): StepPlan | undefined {
    const plan = this.get(run.workflow, run.version);
    return (plan?.earlier?.get(run.edition) ?? plan?.steps)?.find(({ name }) => name === run.step);
  }

  /** By name and then by version. */
  all(): Plan[] {
    return Array.from(this.#plans.all(), ({ value }) => value);
  }

  /** In order. */
  names(): Set<string> {
    return new Set(Array.from(this.#plans.keys(), (key) => key.slice(0, key.lastIndexOf('\0'))));
  }

  /** The highest version. */
  latest(workflow: string): Plan | undefined {
    return this.#plans.page({ ...under(prefixOf(workflow)), reverse: true }, 1)[0]?.value;
  }

  put(plan: StoredPlan): void {
    if (isDeepStrictEqual(plan, this.get(plan.name, plan.version))) return;
    this.#plans.put(prefixOf(plan.name) + sortable(plan.version), plan);
  }
}
