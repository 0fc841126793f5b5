import { quote } from '../../contract/text.js';
import type { CensusGroup } from '../census.js';
import { decodeRow } from '../codec.js';
import type { Database } from '../database.js';
import { indexEntryOf } from '../index-entry.js';
import type { RunRecord } from '../run-record.js';
import type { Store } from '../store.js';
import { type Audit, allRuns, rowsUnder } from './scan.js';
import type { SavedSweeps } from './sweeps.js';

// There may be as many fan-outs as runs, so they are counted a batch at a time.
const FAN_OUTS_PER_PASS = 200_000;

interface Count {
  counted: number;
  actual: number;
}

const NONE: readonly string[] = [];

export class CensusAudit implements Audit {
  readonly #groups = new Map<string, Count & { group: CensusGroup }>();

  constructor({ census }: Store) {
    for (const group of census.groups()) this.#entryFor(group).counted += group.count;
  }

  add(run: RunRecord): readonly string[] {
    this.#entryFor(indexEntryOf(run)).actual++;
    return NONE;
  }

  *end(): Generator<string, void> {
    for (const { group, counted, actual } of this.#groups.values()) {
      if (counted === actual) continue;
      const place = group.step === undefined ? '' : ` at step ${quote(group.step)}`;
      const runs = `${group.status} runs of workflow ${quote(group.workflow)} version ${group.version}${place}`;
      yield `The count of ${runs} is ${counted}, but the store holds ${actual}.`;
    }
  }

  #entryFor(group: CensusGroup): Count {
    const key = JSON.stringify([
      group.workflow,
      group.version,
      group.status,
      group.isIdle,
      group.step,
      group.kind,
      group.queue,
    ]);
    const entry = this.#groups.get(key) ?? { group, counted: 0, actual: 0 };
    this.#groups.set(key, entry);
    return entry;
  }
}

/** Those who read the store without its code need the plan of each workflow that has runs. */
export function* auditPlans({ census, plans }: Store): Generator<string, void> {
  const lacking = census.groupsWithPlans().filter(({ workflow, version }) => !plans.get(workflow, version));
  yield* new Set(
    lacking.map(
      ({ workflow, version }) =>
        `Workflow ${quote(workflow)} version ${version} has runs, but no saved plan.`,
    ),
  );
}

/** Shared state is deleted when its count of heirs reaches zero, so a wrong count loses or leaks it. */
export class HeirAudit implements Audit {
  readonly #batch = new Map<string, Count>();
  readonly #states: Iterator<{ key: string }, void>;

  constructor(
    private readonly database: Database,
    private readonly sweeps: SavedSweeps,
  ) {
    this.#states = rowsUnder(database, 'inherited/');
    this.#readBatch();
  }

  add({ inherited }: RunRecord): readonly string[] {
    const entry = inherited === undefined ? undefined : this.#batch.get(inherited);
    if (entry) entry.actual++;
    return NONE;
  }

  *end(): Generator<string, void> {
    for (;;) {
      for (const [key, { counted, actual }] of this.#batch)
        if (counted !== actual || actual === 0)
          yield `The count of runs that share state ${quote(key)} is ${counted}, but the store holds ${actual}.`;
      this.#readBatch();
      if (this.#batch.size === 0) return;
      for (const run of allRuns(this.database)) this.add(run);
    }
  }

  #readBatch(): void {
    this.#batch.clear();
    while (this.#batch.size < FAN_OUTS_PER_PASS) {
      const name = this.#states.next().value?.key.slice('inherited/'.length);
      if (name === undefined) return;
      const heirs = this.database.get(`heirs/${name}`);
      const counted = heirs ? (decodeRow(`heirs/${name}`, heirs) as number) : 0;
      this.#batch.set(name, { counted, actual: this.sweeps.heirsOf(name) });
    }
  }
}
