import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from 'waitstate';
import { connectRestate } from 'waitstate/restate';
import { parseTime } from '../../src/operator/times.js';
import { waitstate } from '../cli/support.js';
import { wallClock } from '../scheduling/support.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { HOUR, held, quick } from './support.js';

const yearly = { workflow: quick, cron: '0 0 1 1 *', timeZone: 'Asia/Tokyo', id: ({ date }) => date };

test.each([
  [{ cron: '* * *' }, 'five fields'],
  [{ cron: '61 * * * *' }, 'minute'],
  [{ cron: '0 0 30 2 *' }, 'never comes'],
  [{ every: '1h' }, 'either'],
  [{ cron: undefined, every: 0 }, '1 ms'],
  [{ timeZone: 'Mars/Base' }, 'time zone'],
  [{ workflow: 'typo' }, 'typo'],
  [{ overlap: 'never' }, 'overlap'],
])('%j is refused at open', async (changes, cause) => {
  const opening = testEngine({ schedules: { s: { ...yearly, ...changes } } });
  await expect(opening).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining(cause),
  });
});

test('a standby takes over the ticks, and a shared opener adds its own', async () => {
  const options = { path: tempDirectory(), schedules: { s: yearly } };
  const first = await testEngine(options);
  const [{ nextAt }] = await first.schedules();
  const standby = testEngine({ ...options, whenLocked: 'wait', shared: true });
  await first.close();
  wallClock()(+nextAt - Date.now() + HOUR);
  const engine = await standby;
  await expect.poll(async () => (await engine.schedules())[0].lastAt).toEqual(nextAt);
  await testEngine({ ...options, shared: true, schedules: { t: yearly } });
  expect((await engine.schedules()).map(({ name }) => name)).toEqual(['s', 't']);
  expect((await engine.list()).runs).toHaveLength(1);
});

test('a connection and the command work with an engine, and queue without one', async () => {
  const options = { path: tempDirectory(), schedules: { s: { ...yearly, workflow: held } } };
  const cli = async (...args) => (await waitstate(...args, '--store', options.path)).out;
  const engine = await testEngine(options);
  const connection = await connect({ path: options.path });
  onTestFinished(() => connection.close());
  expect(await cli('backfill', 's', '--from', '2020-01-01', '--to', '2022-01-01')).toBe(
    '2020-01-01\n2021-01-01\n',
  );
  expect(await cli('resume-schedule', 's')).toMatch(/^Nothing changed/);
  expect(await cli('dispatch-many', '--runs', '[{"workflow":"held","id":"a"}]')).toBe('a\n');
  await engine.close();

  const copy = join(tempDirectory(), 'copy');
  await cli('salvage', copy);
  expect((await waitstate('verify', '--store', copy)).out).toMatch(/is sound/);
  await connection.pauseSchedule('s');
  expect(await connection.backfill('s', { from: '2019-01-01', to: '2019-01-02' })).toEqual({
    ids: [],
    queued: true,
  });
  await expect(connection.pauseSchedule('typo')).rejects.toThrow('no schedule "typo"');
  await expect(connection.backfill('s', { from: '2020-02-30', to: 0 })).rejects.toThrow('"from"');
  const result = connection.result('2019-01-01');
  const next = await testEngine(options);
  await next.signal('2020-01-01', 'go');
  await expect.poll(() => next.status('2019-01-01')).toBeDefined();
  await next.signal('2019-01-01', 'go');
  await expect(result).resolves.toBeDefined();
  expect(await cli('schedules')).toMatch(/^s +held +paused/m);
});

test('times in the command', () => {
  const read = (text) => parseTime(text, '--from', 13 * HOUR).getTime();
  expect(['12h', '1970-01-02', '1970-01-01T03:00+01:00'].map(read)).toEqual([HOUR, 24 * HOUR, 2 * HOUR]);
  for (const text of ['30', '2026-02-30', 'soon']) expect(() => read(text)).toThrow('--from must be a day');
});

test.each(['dispatchMany', 'schedules', 'pauseSchedule', 'resumeSchedule', 'backfill'])(
  'Restate refuses %s',
  async (call) => {
    await expect(connectRestate({ url: 'http://unused.invalid' })[call]('s')).rejects.toMatchObject({
      code: 'unsupported',
    });
  },
);
