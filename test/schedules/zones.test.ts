import { expect, onTestFinished, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { lastTick, tickAfter } from '../../src/rules/schedules/calendar.js';
import { loadCron } from '../../src/rules/schedules/cron.js';
import { DAILY, FREQUENT, MINUTE, ticksOf, WallClock } from './oracle.js';
import { HOUR, held, hourly, quick } from './support.js';

const DAY = 24 * HOUR;
const iso = (at) => new Date(at).toISOString();

async function open(now, schedule) {
  const engine = await createTestEngine({ now: new Date(now), schedules: { s: schedule } });
  onTestFinished(() => engine.close());
  return engine;
}

/** The days around each change. Of changes that are alike in several zones, one is enough. */
function changesIn(year, zones) {
  const changes = new Map();
  for (const timeZone of zones) {
    const clock = new WallClock(timeZone);
    for (const day of clock.changesIn(year)) {
      const offsets = Array.from({ length: 25 }, (_, hour) => clock.offsetAt(day + hour * HOUR));
      changes.set(`${day} ${offsets}`, { timeZone, clock, from: day - 2 * DAY, until: day + 3 * DAY });
    }
  }
  return [...changes.values()];
}

test.each([
  [2027, 'every zone', Intl.supportedValuesOf('timeZone')],
  [2011, 'a zone that skipped a day', ['Pacific/Apia']],
  [2010, 'a zone that went back across midnight', ['America/St_Johns']],
])('ticks around the clock changes of %i, in %s', async (year, _, zones) => {
  await loadCron();
  const changes = changesIn(year, zones);
  expect(changes.length).toBeGreaterThan(1);
  for (const { timeZone, clock, from, until } of changes) {
    const shown = clock.watch(from, until);
    for (const pattern of [...DAILY, ...FREQUENT]) {
      const timing = { cron: pattern.cron, timeZone };
      const ticks = ticksOf(pattern, from, shown).map(([at]) => at);
      const wrong = ticks.filter((at, index) => {
        const previous = ticks[index - 1] ?? from;
        const starts = [previous, Math.max(previous, at - 40 * MINUTE), at - 1];
        if (starts.some((after) => tickAfter(timing, after) !== at)) return true;
        return index > 0 && index % 4 === 1 && lastTick(timing, ticks[0], at - 1) !== previous;
      });
      expect(wrong.map(iso), `${pattern.cron} in ${timeZone}`).toEqual([]);
    }
  }
});

test.each([
  ['America/Nuuk', '2027-03-26'],
  ['America/Nuuk', '2027-10-29'],
  ['America/Santiago', '2027-09-03'],
  ['Pacific/Apia', '2011-12-28'],
  ['America/St_Johns', '2010-11-05'],
])('in %s from %s, each run has the time and the date of its tick', async (timeZone, day) => {
  const from = Date.parse(day);
  const shown = new WallClock(timeZone).watch(from, from + 4 * DAY);
  for (const pattern of [...DAILY.slice(0, 2), FREQUENT[0]]) {
    const seen = [];
    const note = workflow('note').step('note', ({ at, date }) => void seen.push([iso(at), date]));
    const engine = await open(from, { workflow: note, cron: pattern.cron, timeZone, input: (tick) => tick });
    await engine.advance(4 * DAY - MINUTE);
    expect(seen).toEqual(
      ticksOf(pattern, from, shown).map(([at, local]) => [iso(at), iso(local).slice(0, 10)]),
    );
  }
});

test.each([
  ['10,50 */20 9-17/4 * * *', '2027-01-01T09:40:50', '2027-01-01T13:00:10'],
  ['10,50 */20 9-17/4 * * *', '2027-01-01T09:20:10.001', '2027-01-01T09:20:50'],
  ['* * * * * *', '2027-12-31T23:59:59.999', '2028-01-01T00:00:00'],
  ['0 12 L * *', '2027-02-01T00:00', '2027-02-28T12:00:00'],
  ['0 12 29 2 *', '2028-02-29T12:00', '2032-02-29T12:00:00'],
  ['0 9 ? * MON#2', '2027-01-11T08:59', '2027-01-11T09:00:00'],
  ['0 9 13 * FRI', '2027-01-08T09:00', '2027-01-13T09:00:00'],
])('%s after %s ticks at %s', async (cron, now, next) => {
  const engine = await open(`${now}Z`, { workflow: quick, cron });
  expect(await engine.schedules()).toMatchObject([{ nextAt: new Date(`${next}Z`) }]);
});

// On 27 March 2027, its clocks go from 23:00 to midnight.
const NUUK = { cron: '30 23 * * *', timeZone: 'America/Nuuk', id: ({ date }) => date };

test('a tick in a gap that ends the day is backfilled with that day', async () => {
  const engine = await open('2027-04-01', { ...NUUK, workflow: quick });
  const backfill = async (from, to) => (await engine.backfill('s', { from, to })).ids;
  expect(await backfill('2027-03-28', '2027-03-29')).toEqual(['2027-03-28']);
  expect(await backfill('2027-03-27', '2027-03-28')).toEqual(['2027-03-27']);
});

test('it is shown as the next, and counted if it is skipped', async () => {
  const engine = await open('2027-03-26T12:00Z', { ...NUUK, workflow: held });
  await engine.advance('1 day');
  expect(await engine.schedules()).toMatchObject([{ nextAt: new Date('2027-03-28T01:00Z'), skipped: 0 }]);
  await engine.advance('1 day');
  expect(await engine.schedules()).toMatchObject([{ nextAt: new Date('2027-03-29T00:30Z'), skipped: 1 }]);
});

test.each([
  ['all', ['2030-03-29', '2030-03-30']],
  ['latest', ['2030-03-30']],
])('it is caught up with %s', async (catchUp, ids) => {
  const lab = await hourly({ ...NUUK, every: undefined, catchUp });
  await lab.engine.pauseSchedule('s');
  await lab.restart((Date.parse('2030-03-29T12:00Z') - lab.sim.clock.now) / HOUR);
  await lab.engine.resumeSchedule('s');
  await lab.restart(48);
  expect(await lab.ids()).toEqual(ids);
});
