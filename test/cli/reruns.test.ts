import { expect, test, vi } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { failure, listening } from '../support/until.js';
import { cliSite } from './support.js';

const load = workflow('load')
  .step('fetch', () => ({ euros: 10 }))
  .script('convert', async ({ euros, rate }, run) => ({
    dollars: await run.step('times', () => euros * rate),
  }));
const report = workflow('report').waitForWorkflow({ id: 'load' });

test('rerun lists the runs that it would send back, and then sends them', async () => {
  const { engine, cli } = await cliSite(load, report);
  await engine.dispatch(load, { rate: 11 }, { id: 'load' });
  await engine.result(await engine.dispatch(report, {}, { id: 'report' }));
  const args = ['rerun', 'load', '--from', 'convert', '--patch', '{"rate":2}', '--dependents'];
  expect(await cli(...args, '--dry-run')).toMatchObject({
    out: 'load\nreport\n',
    err: 'Would send back 2 runs.\n',
  });
  expect(await engine.result('report')).toMatchObject({ dollars: 110 });
  expect((await cli(...args, '--idempotency-key', 'k')).err).toBe('Sent back 2 runs.\n');
  expect(await engine.result('report')).toMatchObject({ dollars: 20 });
  expect((await cli(...args, '--idempotency-key', 'k')).err).toContain('Nothing changed');
  expect((await cli('rerun', 'load', '--call', 'times')).err).toContain('--call needs --from');
});

test('history shows steps and calls, and a fork shows where it came from', async () => {
  const { engine, cli } = await cliSite(load);
  await engine.result(await engine.dispatch(load, { rate: 3 }, { id: 'load' }));
  expect((await cli('history', 'load')).out).toMatch(
    /fetch .*\{"euros":10\}\nconvert .*\{"dollars":30\}\n {2}times#1 .* 30\n/,
  );
  expect(
    (
      await cli(
        'fork',
        'load',
        '--from',
        'convert',
        '--call',
        'times',
        '--patch',
        '{"rate":4}',
        '--id',
        'copy',
      )
    ).out,
  ).toBe('copy\n');
  expect(await engine.result('copy')).toMatchObject({ dollars: 40 });
  expect((await cli('status', 'copy')).out).toMatch(/Forked from +load/);
});

test('compensate undoes a failed run', async () => {
  const compensate = vi.fn();
  const saga = workflow('saga')
    .step('book', () => {}, { compensate })
    .step('pay', () => Promise.reject(new NonRetryableError('no')));
  const { engine, cli } = await cliSite(saga);
  const id = await engine.dispatch(saga);
  await failure(engine, id);
  expect((await cli('compensate', id)).out).toContain('Gave up');
  await failure(engine, id);
  expect((await cli('compensate', id)).out).toContain('Nothing changed');
  expect(compensate).toHaveBeenCalledTimes(1);
});

test('the advice for a wait on a cancelled run is to rerun that one with its dependents', async () => {
  const held = workflow('held').waitForSignal('go');
  const { engine, cli } = await cliSite(held, report);
  await listening(engine, await engine.dispatch(held, {}, { id: 'load' }));
  await engine.cancel('load');
  await failure(engine, await engine.dispatch(report, {}, { id: 'report' }));
  expect((await cli('explain', 'report')).out).toContain('waitstate rerun load --dependents');
});

test('rerun-many sends back the runs that match', async () => {
  const { engine, cli } = await cliSite(load);
  for (const id of ['a', 'b']) await engine.result(await engine.dispatch(load, { rate: 1 }, { id }));
  const { out } = await cli(
    'rerun-many',
    '--workflow',
    'load',
    '--from',
    'convert',
    '--patch',
    '{"rate":2}',
    '--yes',
  );
  expect(out).toBe('2 runs match. Sent back 2 runs.\n');
  expect(await engine.result('b')).toMatchObject({ dollars: 20 });
});
