import type { Dependencies, ListedDependencies } from '../rules/dependencies.js';
import type { OpenCall } from '../rules/script/calls.js';
import type { Work } from '../rules/work.js';
import { fromList, keysOf, Part } from './parts.js';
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

/** One wait of a run for others. */
export interface Wait extends Dependencies {
  readonly end?: WaitEnd | undefined;
}

export const WAIT_KEYS = keysOf<Wait>({
  number: 0,
  ids: 0,
  mode: 0,
  order: 0,
  missing: 0,
  awaitsMissing: 0,
  end: 0,
  quorum: 0,
  endsAt: 0,
  names: 0,
  groupKey: 0,
  allIds: 0,
  faults: 0,
});

// About what an id takes.
const ID_BYTES = 40;

const END_PLACE = WAIT_KEYS.indexOf('end');

export const END_KEYS = keysOf<WaitEnd>({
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
export class Waits {
  readonly pins: Part<ReadonlyMap<string, Pin>>;
  /** From a dependency to the runs that wait or waited for it, each with the number of its last wait that did. */
  readonly dependents: Relation<number>;
  readonly #waits: Part<Wait>;

  constructor(rows: Rows) {
    this.pins = new Part(rows, 'pins');
    this.dependents = new Relation(rows, 'dependent');
    this.#waits = new Part(rows, 'wait', { isFleeting: true, pack: packWait, unpack: unpackWait });
  }

  get(id: string, number: number): Wait | undefined {
    return this.#waits.get(id, number);
  }

  require(id: string, number: number): Wait {
    return this.#waits.require(id, number);
  }

  /** The declared wait that it is at, or failed at. */
  declaredOf({ id, openWait }: RunRecord): Wait | undefined {
    return openWait === undefined ? undefined : this.require(id, openWait);
  }

  /** That of one of its script's open calls. */
  ofCall(id: string, { runs }: OpenCall): Wait | undefined {
    return runs && this.require(id, runs.number);
  }

  /** All the runs that the wait was given, even if it was only for their winners. */
  listOf(id: string, number: number): readonly string[] | undefined {
    const wait = this.get(id, number);
    return wait?.allIds ?? wait?.ids;
  }

  /** Under its number. */
  put(id: string, wait: Wait): void {
    this.#waits.put(id, wait, wait.number, ID_BYTES * (wait.allIds ?? wait.ids).length);
  }

  /** One may come twice. */
  *dependenciesOf({ id, waitCount }: RunRecord): Generator<string, void> {
    for (let number = 0; number < waitCount; number++) yield* this.listOf(id, number) ?? [];
  }

  *delete(run: RunRecord): Work {
    if (run.sentBack) this.pins.delete(run.id);
    for (let number = 0; number < run.waitCount; number++) {
      for (const id of this.listOf(run.id, number) ?? []) yield this.dependents.remove(id, run);
      yield this.#waits.delete(run.id, number);
    }
  }
}

const NONE: readonly string[] = [];

/** With all of its keys, so that every wait has the same shape. */
export function newWait(
  listed: ListedDependencies,
  number: number,
  order: number,
  endsAt: number | undefined,
): Wait {
  const { ids, mode, awaitsMissing, quorum, names, groupKey, allIds } = listed;
  return {
    number,
    ids,
    mode,
    order,
    missing: NONE,
    awaitsMissing,
    end: undefined,
    quorum,
    endsAt,
    names,
    groupKey,
    allIds,
    faults: undefined,
  };
}

export function packWait(wait: Wait): unknown[] {
  const { end, quorum, endsAt, names, groupKey, allIds, faults } = wait;
  const ended = end && [
    end.tick,
    end.step,
    end.call,
    end.order,
    end.isMet,
    end.hasWinners,
    end.isChild,
    end.firstChild,
    end.used,
  ];
  const list = [wait.number, wait.ids, wait.mode, wait.order, wait.missing, wait.awaitsMissing, ended];
  const isPlain = (quorum ?? endsAt ?? names ?? groupKey ?? allIds ?? faults) === undefined;
  return isPlain ? list : [...list, quorum, endsAt, names, groupKey, allIds, faults];
}

function unpackWait(list: readonly unknown[]): Wait {
  const end = list[END_PLACE] as unknown[] | undefined;
  return Object.assign(fromList(list, WAIT_KEYS), { end: end && fromList(end, END_KEYS) });
}
