import ms from 'ms';
import { readId } from '../client/arguments.js';
import { hasOwner } from '../store/open.js';
import { schedulesOf } from '../views/schedules.js';
import type { RunSource } from '../views/source.js';
import { perform } from './actions.js';
import { chunksOf } from './chunks.js';
import { readFilter } from './filter.js';
import { forecastOf } from './forecasts.js';
import { countsOf, pageOf, queuedIn, rowsOf } from './lists.js';
import { previewOf } from './preview.js';
import { runViewOf } from './run-view.js';
import { callsOf, stepsOf } from './steps.js';
import { textOf, valueIn } from './values.js';
import type { OpenStore } from './watched-store.js';
import type { Action, Schedules } from './wire.js';

const MAX_COUNTED = { asking: 1_000, matching: 20_000 };

/** The query of a GET, or the body of a POST. */
type Input = Record<string, unknown>;

/** `signal` aborts when the page stops waiting. */
type Route = (store: OpenStore, input: Input, signal: AbortSignal) => object | Promise<object>;

const aboutRun =
  (read: (source: RunSource, id: string, input: Input, store: OpenStore) => object): Route =>
  (store, input) =>
    store.read((source) => read(source, readId(input.id, 'find'), input, store));

const placeIn = (text: unknown): number => Math.max(0, Math.trunc(Number(text)) || 0);

const overview: Route = async (store) => {
  const { runs, isPartial } = await countsOf(
    store,
    { waitType: ['approval', 'input', 'decision'] },
    MAX_COUNTED.asking,
  );
  return {
    ...(await store.client.stats()),
    path: store.path,
    hasEngine: hasOwner(store.path),
    asking: { count: Object.values(runs).reduce((sum, count) => sum + count, 0), isPartial },
    pending: store.read((source) => store.pending.summary(source.store)),
  };
};

const text = aboutRun((source, id, query) => {
  const whole = textOf(valueIn(source, id, query));
  return { text: whole.slice(0, placeIn(query.length) || undefined), length: whole.length };
});

const pending: Route = ({ read, pending: commands }, { id, about }) => ({
  pending: read(({ store }) =>
    about === 'queue' || about === 'schedule'
      ? commands.about(store, about)
      : commands.of(store, readId(id, 'find')),
  ),
});

function schedulesIn({ store }: RunSource): Schedules {
  const schedules = schedulesOf(store).map(({ nextAt, lastAt, ...schedule }) => {
    const { cron, everyMs = 0, timeZone } = store.schedules.get(schedule.name)?.timing ?? {};
    const timing = cron ? `${cron} (${timeZone})` : `every ${spanOf(everyMs)}`;
    return { ...schedule, timing, nextAt: nextAt?.getTime(), lastAt: lastAt?.getTime() };
  });
  return { schedules };
}

/** Exact, where `ms` would round 90 minutes to 2 hours. */
function spanOf(milliseconds: number): string {
  const unit = (['d', 'h', 'm', 's'] as const).find((name) => milliseconds % ms(`1${name}`) === 0) ?? 'ms';
  return `${milliseconds / ms(`1${unit}`)}${unit}`;
}

/** By method and path. */
export const ROUTES: ReadonlyMap<string, Route> = new Map<string, Route>([
  ['GET /api/overview', overview],
  ['GET /api/runs', (store, query, signal) => pageOf(store, readFilter(query), query.cursor, signal)],
  ['GET /api/counts', (store, query) => countsOf(store, readFilter(query), MAX_COUNTED.matching)],
  [
    'POST /api/rows',
    (store, { ids }) =>
      store.read((source) =>
        rowsOf(
          source,
          [ids].flat().map((id) => readId(id, 'find')),
        ),
      ),
  ],
  [
    'GET /api/queue',
    (store, { name, cursor }) =>
      store.read((source) => queuedIn(source, String(name), cursor as string | undefined)),
  ],
  ['GET /api/schedules', (store) => store.read(schedulesIn)],
  ['GET /api/run', aboutRun((source, id, _, store) => runViewOf(source, id, store))],
  ['GET /api/pending', pending],
  ['GET /api/state', aboutRun((source, id) => previewOf(valueIn(source, id, {})))],
  [
    'GET /api/value',
    aboutRun((source, id, query) => previewOf(valueIn(source, id, query), placeIn(query.offset))),
  ],
  ['GET /api/text', text],
  ['GET /api/steps', aboutRun(stepsOf)],
  ['GET /api/calls', aboutRun((source, id, { step, cursor }) => callsOf(source, id, step, cursor))],
  [
    'GET /api/stream',
    (store, { id, after, descendants }) => chunksOf(store, readId(id, 'stream'), after, Boolean(descendants)),
  ],
  ['POST /api/forecast', (store, body) => forecastOf(store, body as Action)],
  ['POST /api/action', (store, body) => perform(store, body as Action)],
]);
