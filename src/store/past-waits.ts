import type { Work } from '../rules/work.js';
import { keysOf, Part } from './parts.js';
import { Relation } from './relation.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';

/** How a wait ended. A rerun that sends its run back before it deletes this. */
export interface WaitEnd {
  /** The store's count when its run last entered the step. */
  readonly tick: number;
  /** The step, by the name that its keys derive from. In a script, also the call's key. */
  readonly step: string;
  readonly call?: string | undefined;
  /** The last finish, in the order of finishes, that it can have seen. */
  readonly order: number;
  readonly isMet: boolean;
  /** It was met, and could have been by other runs or fewer. */
  readonly hasWinners: boolean;
  /** It started the run that it waited for. */
  readonly isChild: boolean;
  /** The sequence number of the oldest of its run's own children among those that it used. */
  readonly firstChild: number | undefined;
  /** The runs whose outcomes it took, or that it failed for want of. Undefined for all that it listed. */
  readonly used: readonly string[] | undefined;
}

const END_KEYS = keysOf<WaitEnd>({
  tick: 0,
  step: 0,
  call: 0,
  order: 0,
  isMet: 0,
  hasWinners: 0,
  isChild: 0,
  firstChild: 0,
  used: 0,
});

/** How a wait that a rerun has taken back is to come out again. `list` is that wait's number. */
export interface Pin {
  readonly list: number;
  readonly winners?: readonly string[];
  /** The pass in which it waits for the same child, and starts none. */
  readonly childPass?: number;
}

export function pinKey(step: string, call: string | undefined): string {
  return JSON.stringify([step, call]);
}

/** Every wait for runs that each run has begun, by number: who waited for whom, and whose result was used. */
export class PastWaits {
  readonly lists: Part<readonly string[]>;
  readonly ends: Part<WaitEnd>;
  readonly pins: Part<ReadonlyMap<string, Pin>>;
  /** From a dependency to the runs that wait or waited for it. */
  readonly dependents: Relation;

  constructor(rows: Rows) {
    this.lists = new Part(rows, 'waited');
    this.ends = new Part(rows, 'used', END_KEYS);
    this.pins = new Part(rows, 'pins');
    this.dependents = new Relation(rows, 'dependent');
  }

  /** Gives the wait's number. The caller goes on to list the run among the dependents of each. */
  begin(run: RunRecord, ids: readonly string[]): number {
    this.lists.put(run.id, ids, run.waitCount);
    return run.waitCount++;
  }

  /** One may come twice. */
  *dependenciesOf({ id, waitCount }: RunRecord): Generator<string, void> {
    for (let number = 0; number < waitCount; number++) yield* this.lists.get(id, number) ?? [];
  }

  *delete(run: RunRecord): Work {
    if (run.sentBack) this.pins.delete(run.id);
    for (let number = 0; number < run.waitCount; number++) {
      for (const id of this.lists.get(run.id, number) ?? []) yield this.dependents.remove(id, run);
      this.lists.delete(run.id, number);
      yield this.ends.delete(run.id, number);
    }
  }
}
