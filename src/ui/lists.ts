import { setImmediate } from 'node:timers/promises';
import { toneOf } from '../charts/tones.js';
import type { RunError } from '../contract/errors.js';
import { mistake } from '../operator/mistake.js';
import type { Filter } from '../rules/filter.js';
import { isRunDamage } from '../rules/refusals.js';
import { clip } from '../rules/thrown.js';
import { prefixOf } from '../store/ready.js';
import type { RunRecord } from '../store/run-record.js';
import { finishTimeOf } from '../store/search-index.js';
import { type Found, Search } from '../views/finding/search.js';
import type { RunSource } from '../views/source.js';
import { gatesOf } from './gates.js';
import { gistOf } from './preview.js';
import type { OpenStore } from './watched-store.js';
import type { RunRow, RunRows, StatusCounts } from './wire.js';

const PAGE_SIZE = 50;
const MAX_GIST_LENGTH = 200;
/** Each step looks at about a thousand runs. */
const MAX_COUNTING_STEPS = 100;

export function rowOf(source: RunSource, run: RunRecord): RunRow {
  const { id, workflow, status, step, tags, createdAt, updatedAt } = run;
  const cause = run.blockedReason ?? (run.error && problemOf(run.error));
  const [gate] = gatesOf(source, run);
  return {
    ...{ id, workflow, status, step, tags, createdAt, updatedAt },
    tone: toneOf(run),
    problem: cause && clip(cause, MAX_GIST_LENGTH),
    question: gate?.prompt === undefined ? undefined : gistOf(gate.prompt, MAX_GIST_LENGTH),
    finishedAt: finishTimeOf(run),
  };
}

/** The engine's own messages begin with the workflow and step, which a row has already. */
function problemOf({ code, message, rootCause }: RunError): string {
  return rootCause?.message ?? (code === 'step_failed' ? message : code);
}

/** Leaves out the ids that no run has. */
export function rowsOf(source: RunSource, ids: readonly string[]): RunRows {
  const rows: RunRows = { runs: [], cursor: undefined, damaged: [] };
  for (const id of ids.slice(0, PAGE_SIZE)) {
    try {
      const run = source.peek(id);
      if (run) rows.runs.push(rowOf(source, run));
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      rows.damaged.push(id);
    }
  }
  return rows;
}

export async function pageOf(
  store: OpenStore,
  filter: Filter,
  cursor: unknown,
  signal: AbortSignal,
): Promise<RunRows> {
  if (cursor !== undefined && !/^\d{1,15}$/.test(String(cursor)))
    throw mistake('The address names a page that this list does not have.');
  const search = new Search(filter, cursor === undefined ? undefined : Number(cursor));
  const found: Found[] = [];
  const wantsMore = (one: Found): boolean => found.push(one) <= PAGE_SIZE;
  while (await advance(store, search, wantsMore)) signal.throwIfAborted();
  const rows = store.read((source) =>
    rowsOf(
      source,
      found.map(({ id }) => id),
    ),
  );
  return { ...rows, cursor: found.length > PAGE_SIZE ? String(found[PAGE_SIZE - 1]?.sequence) : undefined };
}

/** It stops at `most`, or once it has looked at many runs. */
export async function countsOf(store: OpenStore, filter: Filter, most: number): Promise<StatusCounts> {
  const search = new Search(filter);
  const runs: StatusCounts['runs'] = {};
  let total = 0;
  const wantsMore = ({ record }: Found): boolean => {
    if (total++ === most) return false;
    if (record) runs[record.status] = (runs[record.status] ?? 0) + 1;
    return true;
  };
  let steps = 0;
  while (steps < MAX_COUNTING_STEPS && (await advance(store, search, wantsMore))) steps++;
  return { runs, isPartial: total > most || !search.isDone };
}

/** False once the search is over, or no more is wanted. */
async function advance(
  store: OpenStore,
  search: Search,
  wantsMore: (found: Found) => boolean,
): Promise<boolean> {
  await setImmediate();
  return store.read((source) => {
    for (const found of search.step(source.store)) if (!wantsMore(found)) return false;
    return !search.isDone;
  });
}

/** The runs that have tasks waiting in a queue: key by key, each in the order in which they will start. */
export function queuedIn(source: RunSource, queue: string, cursor: string | undefined): RunRows {
  const { tasks } = source.store.ready;
  const prefix = prefixOf(queue);
  const keys: string[] = [];
  for (let key = tasks.next(prefix, cursor); key !== undefined; key = tasks.next(prefix, key))
    if (keys.push(key) > PAGE_SIZE) break;
  const ids = new Set(keys.slice(0, PAGE_SIZE).map((key) => tasks.require(prefix + key)[0]));
  return { ...rowsOf(source, [...ids]), cursor: keys.length > PAGE_SIZE ? keys[PAGE_SIZE - 1] : undefined };
}
