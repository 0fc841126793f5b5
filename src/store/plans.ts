import { isDeepStrictEqual } from 'node:util';
import type { Plan, StepPlan } from '../../machines/plan.js';
import type { StoredPlan } from '../rules/editions.js';
import { type Rows, sortable } from './rows.js';
import type { RunRecord } from './run-record.js';

const prefixOf = (workflow: string): string => `plan/${workflow}\0`;

/** Each workflow version as it was last registered, for those who read the store without its code. */
export class Plans {
  constructor(private readonly rows: Rows) {}

  get(workflow: string, version: number): StoredPlan | undefined {
    return this.rows.get(prefixOf(workflow) + sortable(version));
  }

  stepOf(run: Pick<RunRecord, 'workflow' | 'version' | 'step' | 'edition'>): StepPlan | undefined {
    const plan = this.get(run.workflow, run.version);
    return (plan?.earlier?.get(run.edition) ?? plan?.steps)?.find(({ name }) => name === run.step);
  }

  /** Committed plans, by name and then by version. */
  all(): Plan[] {
    return Array.from(this.rows.scanAll<Plan>('plan/'), ({ value }) => value);
  }

  /** The highest committed version. */
  latest(workflow: string): Plan | undefined {
    return this.rows.scan<Plan>(prefixOf(workflow), { reverse: true, limit: 1 })[0]?.value;
  }

  put(plan: StoredPlan): void {
    if (isDeepStrictEqual(plan, this.get(plan.name, plan.version))) return;
    this.rows.put(prefixOf(plan.name) + sortable(plan.version), plan);
  }
}
