import type { Dependencies } from '../rules/dependencies.js';
import { fromList, keysOf } from './parts.js';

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

const END_PLACE = 6;
const NONE: readonly never[] = [];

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

/** Flat, and with what changes last. */
export function packWait(wait: Wait): unknown[] {
  const {
    number,
    ids,
    mode,
    order,
    missing,
    awaitsMissing,
    quorum,
    endsAt,
    names,
    groupKey,
    allIds,
    faults,
    end,
  } = wait;
  const isPlain =
    missing.length === 0 && (quorum ?? endsAt ?? names ?? groupKey ?? allIds ?? faults) === undefined;
  const rare = isPlain ? undefined : [missing, quorum, endsAt, names, groupKey, allIds, faults];
  const row: unknown[] = [number, ids, mode, order, awaitsMissing, rare];
  if (end)
    row.push(
      end.tick,
      end.step,
      end.call,
      end.order,
      end.isMet,
      end.hasWinners,
      end.isChild,
      end.firstChild,
      end.used,
    );
  return row;
}

export function unpackWait(list: readonly unknown[]): Wait {
  const [number, ids, mode, order, awaitsMissing, rare = NONE] = list;
  const [missing = NONE, quorum, endsAt, names, groupKey, allIds, faults] = rare as unknown[];
  const end = list.length > END_PLACE ? fromList(list.slice(END_PLACE), END_KEYS) : undefined;
  return {
    number,
    ids,
    mode,
    order,
    missing,
    awaitsMissing,
    quorum,
    endsAt,
    names,
    groupKey,
    allIds,
    faults,
    end,
  } as Wait;
}
