import { setImmediate } from 'node:timers/promises';
import { cannotBeMet } from '../../machines/tally.js';
import { readId } from '../client/arguments.js';
import { RUN_STATUSES } from '../contract/statuses.js';
import { show } from '../contract/text.js';
import { restOfBulk } from '../operator/bulk.js';
import { unlessDamaged } from '../operator/damage.js';
import { mistake } from '../operator/mistake.js';
import { tickAfter } from '../rules/schedules/calendar.js';
import { backwardRange, unknownSchedule } from '../rules/schedules/commands.js';
import { loadCron } from '../rules/schedules/cron.js';
import { startOfDay } from '../rules/schedules/days.js';
import { isCancellable } from '../rules/status.js';
import { waitersOf } from '../store/awaited-runs.js';
import type { RunSource } from '../views/source.js';
import { rangeOf, rerunOptionsOf } from './actions.js';
import { APPLIES_TO } from './bulk-statuses.js';
import { fieldsOf, readFilter } from './filter.js';
import type { OpenStore } from './watched-store.js';
import type { Action, BulkAction, Forecast } from './wire.js';

const MAX_LISTED = 20;
const MAX_COUNTED = 10_000;

const listing = (ids: string[], isPartial = false): Forecast => ({
  count: ids.length,
  isPartial,
  ids: ids.slice(0, MAX_LISTED),
});

/** It changes nothing, and refuses what the action would, as far as that can be told. */
export async function forecastOf(store: OpenStore, action: Action): Promise<Forecast> {
  switch (action.type) {
    case 'cancel':
      return store.read((source) => waitersLostWith(source, readId(action.id, 'cancel'), action.descendants));
    case 'rerun':
      return listing((await store.client.rerun(action.id, { ...rerunOptionsOf(action), dryRun: true })).ids);
    case 'backfill':
      return unstartedTicks(store, action);
    case 'retryMany':
    case 'cancelMany':
    case 'rerunMany':
      return matching(store, action);
    default:
      throw mistake(`There is no forecast for an action of the type ${show(action.type)}.`);
  }
}

/** The runs whose waits cannot be met without those that are cancelled, and those that wait for them in turn. */
function waitersLostWith(source: RunSource, id: string, descendants: boolean | undefined): Forecast {
  const { ids, isPartial } = cancelledWith(source, id, descendants);
  const lost = new Set(ids);
  const misses = new Map<string, number>();
  let looks = 0;
  for (const dependency of lost) {
    for (const waiter of waitersOf(source, dependency)) {
      if (looks++ === MAX_COUNTED) return listing([...lost].slice(ids.length), true);
      if (!lost.has(waiter) && unlessDamaged(() => losesWait(source, waiter, dependency, misses)))
        lost.add(waiter);
    }
  }
  return listing([...lost].slice(ids.length), isPartial);
}

function cancelledWith(
  { store, peek }: RunSource,
  id: string,
  descendants: boolean | undefined,
): { ids: string[]; isPartial: boolean } {
  const ids: string[] = [];
  const family = new Set([id]);
  for (const member of family) {
    const run = unlessDamaged(() => peek(member));
    if (run && isCancellable(run)) ids.push(member);
    for (const child of descendants && run ? store.children.of(member, run.sequence) : []) {
      if (family.size > MAX_COUNTED) break;
      family.add(child.id);
    }
  }
  return { ids, isPartial: family.size > MAX_COUNTED };
}

/** `misses` counts, for each wait, the dependencies that it would have lost so far. */
function losesWait(
  { store, peek }: RunSource,
  id: string,
  dependency: string,
  misses: Map<string, number>,
): boolean {
  const run = peek(id);
  if (run === undefined || !isCancellable(run)) return false;
  const calls = store.calls
    .waitsOf(run)
    .filter((call) => store.waits.ofCall(run, call)?.ids.includes(dependency));
  const waits =
    run.kind === 'script'
      ? calls.map(({ number, runs }) => [number, runs?.tally] as const)
      : [[0, run.context.tally] as const];
  return waits.some(([number, tally]) => {
    const missed = (misses.get(`${number} ${id}`) ?? 0) + 1;
    misses.set(`${number} ${id}`, missed);
    return tally !== undefined && cannotBeMet({ ...tally, failed: tally.failed + missed });
  });
}

async function matching(
  { client }: OpenStore,
  { type, filter: fields, options }: BulkAction,
): Promise<Forecast> {
  const given = readFilter(fields ?? {});
  if (Object.keys(given).length === 0)
    throw mistake('Choose a filter first, such as a status or a workflow.');
  const status = (given.status ?? RUN_STATUSES).filter(APPLIES_TO[type]);
  if (status.length === 0) return listing([]);
  const bound = type === 'cancelMany' ? 'createdBefore' : 'finishedBefore';
  const filter = {
    ...given,
    status,
    [bound]: new Date(Math.min(Date.now() + 1, Number(given[bound] ?? Infinity))),
  };
  const result = await client[type](filter as object, { ...options, dryRun: true });
  const { sentences, refusals } = restOfBulk(result, true);
  const { runs } = await client.list({ ...(filter as object), limit: MAX_LISTED });
  const ids = runs.map(({ id }) => id);
  return { count: result.matched, isPartial: false, ids, filter: fieldsOf(filter), sentences, refusals };
}

async function unstartedTicks(
  store: OpenStore,
  action: Extract<Action, { type: 'backfill' }>,
): Promise<Forecast> {
  const { name } = action;
  const timing = store.read((source) => source.store.schedules.get(String(name)))?.timing;
  if (timing === undefined) throw unknownSchedule(String(name));
  await loadCron();
  const [from, to] = Object.values(rangeOf(action)).map((bound) =>
    typeof bound === 'string' ? startOfDay(bound, timing) : Number(bound),
  ) as [number, number];
  if (from > to) throw backwardRange();
  const end = Math.min(to, Date.now());
  let [count, looks] = [0, 0];
  for (let at = tickAfter(timing, from - 1); at < end; at = tickAfter(timing, at)) {
    if (looks++ === MAX_COUNTED) return { count, isPartial: true, ids: [] };
    if (!store.read((source) => source.store.schedules.hasStarted(name, at))) count++;
    await setImmediate();
  }
  return { count, isPartial: false, ids: [] };
}
