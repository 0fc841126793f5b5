import type { ListedDependencies } from '../rules/dependencies.js';
import type { OpenCall } from '../rules/script/calls.js';
import type { Work } from '../rules/work.js';
import { Dependents } from './dependents.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';
import type { Wait } from './wait.js';
import { packWait, unpackWait } from './wait.js';

// About what an id takes.
const ID_BYTES = 40;
/** A wait for more runs than this is never kept in its run's record. */
const MAX_NARROW_IDS = 32;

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
export class Waits {
  readonly pins: Part<ReadonlyMap<string, Pin>>;
  /** From a dependency to the runs that wait or waited for it, each with the number of its last wait that did. */
  readonly dependents: Dependents;
  readonly #waits: Part<Wait>;

  constructor(rows: Rows) {
    this.pins = new Part(rows, 'pins');
    this.dependents = new Dependents(rows);
    this.#waits = new Part(rows, 'wait', { isFleeting: true, pack: packWait, unpack: unpackWait });
  }

  get({ id, lastWait }: RunRecord, number: number): Wait | undefined {
    return lastWait?.number === number ? lastWait : this.#waits.get(id, number);
  }

  require({ id, lastWait }: RunRecord, number: number): Wait {
    return lastWait?.number === number ? lastWait : this.#waits.require(id, number);
  }

  /** The declared wait that it is at, or failed at. */
  declaredOf(run: RunRecord): Wait | undefined {
    return run.openWait === undefined ? undefined : this.require(run, run.openWait);
  }

  /** That of one of its script's open calls. */
  ofCall(run: RunRecord, { runs }: OpenCall): Wait | undefined {
    return runs && this.require(run, runs.number);
  }

  /** All the runs that the wait was given, even if it was only for their winners. */
  listOf(run: RunRecord, number: number): readonly string[] | undefined {
    const wait = this.get(run, number);
    return wait?.allIds ?? wait?.ids;
  }

  /** The run's next wait, with all of its keys, so that every wait has the same shape. */
  begin(run: RunRecord, listed: ListedDependencies, order: number, endsAt: number | undefined): Wait {
    const { ids, mode, awaitsMissing, quorum, names, groupKey, allIds } = listed;
    const number = run.waitCount++;
    const wait = {
      number,
      ids,
      mode,
      order,
      missing: NONE,
      awaitsMissing,
      quorum,
      endsAt,
      names,
      groupKey,
      allIds,
      faults: undefined,
      end: undefined,
    };
    const earlier = run.lastWait;
    run.lastWait = Math.max(names?.length ?? 0, (allIds ?? ids).length) <= MAX_NARROW_IDS ? wait : undefined;
    if (earlier) this.put(run, earlier);
    this.put(run, wait);
    return wait;
  }

  /** Under its number. That may change the record. */
  put(run: RunRecord, wait: Wait): void {
    if (run.lastWait?.number === wait.number) run.lastWait = wait;
    else this.#waits.put(run.id, wait, wait.number, ID_BYTES * (wait.allIds ?? wait.ids).length);
  }

  /** One may come twice. */
  *dependenciesOf(run: RunRecord): Generator<string, void> {
    for (let number = 0; number < run.waitCount; number++) yield* this.listOf(run, number) ?? [];
  }

  *delete(run: RunRecord): Work {
    if (run.sentBack) this.pins.delete(run.id);
    for (let number = 0; number < run.waitCount; number++) {
      for (const id of this.listOf(run, number) ?? []) yield this.dependents.remove(id, run);
      yield this.#waits.delete(run.id, number);
    }
  }
}

const NONE: readonly string[] = [];
