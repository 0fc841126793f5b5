import type { RunPage, RunSummary } from '../../contract/api.js';
import type { Filter } from '../../rules/filter.js';
import { isRunDamage } from '../../rules/refusals.js';
import type { Decoder } from '../../state/codecs.js';
import type { RunRecord } from '../../store/run-record.js';
import type { RunSource } from '../source.js';
import { summaryOf } from '../status.js';
import { WaitTypes } from '../wait-types.js';
import { Search } from './search.js';

export interface RunQuery<Cursor = number> {
  readonly filter: Filter;
  readonly limit: number;
  /** Only runs created before the one at this place, which in a store is its sequence number. */
  readonly before: Cursor | undefined;
}

/** One step of a read that may be long, on the last commit. It gives nothing until it has the answer. */
export type Reading<Answer> = (lastCommit: Pick<RunSource, 'store' | 'decoder'>) => Answer | undefined;

export function pageReading({ filter, limit, before }: RunQuery): Reading<RunPage> {
  const search = new Search(filter, before);
  const page: RunPage = { runs: [], cursor: undefined };
  let count = 0;
  let last = 0;
  return ({ store, decoder }) => {
    const waitTypes = new WaitTypes(store);
    for (const { id, sequence, record } of search.step(store, waitTypes)) {
      if (count++ === limit) return { ...page, cursor: String(last) };
      last = sequence;
      const summary = record && summaryUnlessDamaged(record, decoder, waitTypes);
      if (summary) page.runs.push(summary);
      else page.damaged = [...(page.damaged ?? []), id];
    }
    return search.isDone ? page : undefined;
  };
}

/** Damaged runs are not counted. */
export function countReading(filter: Filter): Reading<number> {
  const search = new Search(filter);
  let count = 0;
  return ({ store }) => {
    for (const { record } of search.step(store)) if (record) count++;
    return search.isDone ? count : undefined;
  };
}

function summaryUnlessDamaged(
  run: RunRecord,
  decoder: Decoder,
  waitTypes: WaitTypes,
): RunSummary | undefined {
  try {
    return summaryOf(run, decoder, waitTypes.firstOf(run));
  } catch (error) {
    if (!isRunDamage(error)) throw error;
    return undefined;
  }
}
