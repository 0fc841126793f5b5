import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { z } from 'zod';
import { gatherWarnings } from '../support/warnings.js';
import { HOUR, held, hour, hourly, quick } from './support.js';

test.each([
  ['Europe/Berlin', '30 2 * * *', '2026-03-28T23:00', 27, ['29T01:00', '30T00:30']],
  ['Europe/Berlin', '30 2 * * *', '2026-10-24T23:00', 27, ['25T00:30', '26T01:30']],
  ['Europe/Berlin', '0 */2 * * *', '2026-03-28T23:30', 3, ['29T01:00', '29T02:00']],
  ['Europe/Berlin', '0 0-23 * * *', '2026-10-24T23:30', 3, ['25T00:00', '25T01:00', '25T02:00']],
  ['America/New_York', '*/30 1 * * *', '2026-11-01T04:00', 4, ['01T05:00', '01T05:30']],
  ['America/New_York', '0 * * * *', '2026-03-08T05:30', 3, ['08T06:00', '08T07:00', '08T08:00']],
  ['Australia/Lord_Howe', '15 2 * * *', '2026-10-03T14:00', 3, ['03T15:30']],
  ['America/Santiago', '0 0 * * *', '2026-09-06T02:00', 26, ['06T04:00', '07T03:00']],
])('a clock change in %s, for %s from %s', async (timeZone, cron, from, hours, ticks) => {
  const schedules = { s: { workflow: quick, cron, timeZone } };
  const engine = await createTestEngine({ now: new Date(`${from}Z`), schedules });
  await engine.advance(1.75 * HOUR);
  await engine.crash();
  await engine.advance((hours - 1.75) * HOUR);
  const { runs } = await engine.list();
  await engine.close();
  expect(runs.map(({ id }) => id.slice(10, 18)).reverse()).toEqual(ticks);
  expect(runs[0].tags).toEqual({ schedule: 's' });
});

test.each([
  ['skip', ['h1'], ['h1'], 2],
  ['queue', ['h1'], ['h1', 'h2'], 0],
  ['allow', ['h1', 'h2', 'h3'], ['h1', 'h2', 'h3'], 0],
])('overlap %s, across a restart', async (overlap, before, after, skipped) => {
  const lab = await hourly({ workflow: held, overlap });
  await lab.sim.advance(3 * HOUR);
  await lab.restart();
  expect(await lab.ids()).toEqual(before);
  await lab.finish('h1');
  expect(await lab.ids()).toEqual(after);
  expect(await lab.summary()).toMatchObject({ skipped, lastId: after.at(-1), nextAt: new Date(hour(4)) });
});

test.each(
  ['restart', 'jump'].flatMap((how) => [
    ['none', how, []],
    ['latest', how, ['h3']],
    ['all', how, ['h1', 'h2', 'h3']],
  ]),
)('catchUp %s after a %s', async (catchUp, how, ids) => {
  const lab = await hourly({ catchUp });
  await lab[how](3.5);
  expect(await lab.ids()).toEqual(ids);
});

test('a year of missed seconds takes one small row', async () => {
  const lab = await hourly({ workflow: held, every: undefined, cron: '* * * * * *', catchUp: 'all' });
  await lab.restart(365 * 24);
  expect(await lab.ids()).toHaveLength(1);
  expect(lab.sim.rows.get('schedule/s').length).toBeLessThan(500);
});

test('a clock that jumps ahead and comes back loses no tick, and repeats none', async () => {
  const lab = await hourly();
  await lab.jump(4.5);
  await lab.jump(-3);
  await lab.sim.advance(4 * HOUR);
  expect(await lab.ids()).toEqual(['h4', 'h1', 'h2', 'h3', 'h5']);
  expect((await lab.summary()).skipped).toBe(0);
});

test.each([0, 1, 2, 3])('a crash after commit %i around a tick starts one run', async (commits) => {
  const lab = await hourly({
    workflow: workflow('two')
      .step('a', () => {})
      .step('b', () => {}),
  });
  let left = commits;
  lab.sim.onCommit = () => --left === 0 && lab.sim.crash();
  if (commits > 0) await lab.sim.advance(HOUR);
  expect(left).toBe(0);
  await lab.restart(commits > 0 ? 0.1 : 1.1);
  expect(await lab.ids()).toEqual(['h1']);
  expect(await lab.engine.prune({ olderThan: 0 })).toEqual({ pruned: 1 });
  await lab.restart();
  expect(await lab.engine.backfill('s', { from: hour(1), to: hour(2) })).toEqual({ ids: [] });
  expect(await lab.ids()).toEqual([]);
});

test('a changed expression has no past, and keeps the ticks that were queued', async () => {
  const lab = await hourly({ workflow: held, overlap: 'queue' });
  await lab.sim.advance(2.75 * HOUR);
  await lab.restart(0, { every: undefined, cron: '30 * * * *' });
  await lab.sim.advance(HOUR);
  for (const id of ['h1', 'h2']) await lab.finish(id);
  expect(await lab.ids()).toEqual(['h1', 'h2', 'h3.5']);
});

test('neither a pause nor being left out is caught up', async () => {
  const lab = await hourly({ catchUp: 'all' });
  await lab.engine.pauseSchedule('s');
  await lab.restart(2.5);
  expect(await lab.summary()).toMatchObject({ isPaused: true, nextAt: undefined });
  await lab.engine.resumeSchedule('s');
  await lab.sim.advance(HOUR);
  const { schedules } = lab.settings;
  lab.settings.schedules = {};
  await lab.restart();
  expect(await lab.engine.schedules()).toEqual([]);
  lab.settings.schedules = schedules;
  await lab.restart(2);
  expect(await lab.ids()).toEqual(['h3']);
});

test('a tick that fails, or whose id is taken, stops no other', async () => {
  const warnings = gatherWarnings();
  const flow = workflow('checked', { input: z.object({ n: z.number().refine(async (n) => n !== 2) }) });
  const input = ({ at }) => ({ n: +at === hour(1) ? JSON.parse('{') : at.getUTCHours() });
  const lab = await hourly({ workflow: flow, input });
  await lab.engine.dispatch(flow, { n: 0 }, { id: 'h3' });
  await lab.sim.advance(4 * HOUR);
  expect(await lab.ids()).toEqual(['h3', 'h4']);
  expect((await lab.summary()).skipped).toBe(3);
  expect(warnings).toEqual([expect.stringContaining('"input" threw'), expect.stringContaining('schema')]);
});

test('a backfill goes one after another, and result waits for a turn', async () => {
  const lab = await hourly({ workflow: held });
  const { ids } = await lab.engine.backfill('s', { from: hour(-2), to: hour(9) });
  expect(ids).toEqual(['h-2', 'h-1', 'h0']);
  await lab.restart();
  const last = lab.engine.result('h0');
  expect(await lab.ids()).toEqual(['h-2']);
  for (const id of ids) await lab.finish(id);
  await expect(last).resolves.toBeDefined();
  expect([...lab.sim.keys('owed/'), ...lab.sim.keys('promised/')]).toEqual([]);
});

test('a wide backfill is finished after a crash', async () => {
  const lab = await hourly({ overlap: 'allow' });
  lab.sim.clock.batchSize = 8;
  await lab.restart();
  lab.sim.onCommit = () => lab.sim.keys('owed/').length > 0 && lab.sim.crash();
  void lab.engine.backfill('s', { from: hour(-300), to: hour(0) });
  await lab.sim.idle();
  expect(lab.sim.keys('owed/').length).toBeLessThan(300);
  lab.sim.onCommit = () => {};
  await lab.restart();
  expect(await lab.ids()).toHaveLength(300);
});

test('a damaged row of a schedule gives a warning, and the schedule goes on', async () => {
  const warnings = gatherWarnings();
  const lab = await hourly();
  lab.sim.disk.apply(new Map([['schedule/s', Buffer.from('not a row')]]));
  await lab.restart();
  await lab.sim.advance(HOUR);
  expect(await lab.ids()).toEqual(['h1']);
  expect(warnings).toEqual([expect.stringContaining('schedule/s')]);
});

test("a scheduled run's children do not inherit its tag", async () => {
  const lab = await hourly({ workflow: workflow('parent').runWorkflow(quick) });
  await lab.sim.advance(HOUR);
  expect(await lab.ids()).toHaveLength(2);
  const { runs } = await lab.engine.list({ tags: { schedule: 's' } });
  expect(runs.map(({ id }) => id)).toEqual(['h1']);
});
