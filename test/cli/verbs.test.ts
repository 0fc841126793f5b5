import { join } from 'node:path';
import stringWidth from 'string-width';
import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { openSharedDatabase } from '../../src/store/open.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { cliSite, waitstate } from './support.js';

const echo = workflow('echo');
const review = workflow('review').waitForApproval({ name: 'legal' });
const report = workflow('report').waitForWorkflows('ids', { mode: 'quorum', quorum: 2 });

describe('reading', () => {
  test('list filters, and its note gives the next page', async () => {
    const { engine, cli, json } = await cliSite(echo, review);
    for (const id of ['a', 'b', 'c']) await engine.dispatch(review, {}, { id });
    await engine.dispatch(echo, {}, { id: 'd' });
    const ids = async (...args: string[]) => (await json('list', ...args)).runs.map(({ id }) => id).join('');
    expect(await ids()).toBe('dcba');
    expect(await ids('--status', 'completed,failed')).toBe('d');
    const { out, err } = await cli('list', '--workflow', 'review', '--limit', '2');
    expect(out).toMatch(
      /^ID +WORKFLOW +STATUS +STEP +UPDATED\nc +review +waiting_for_signal +legal .*\nb .*\n$/,
    );
    const next = err.trim().replace('Next page: waitstate ', '').split(' ');
    expect((await waitstate(...next)).out).toMatch(/UPDATED\na .*\n$/);
  });

  test('columns line up under wide characters', async () => {
    const { engine, cli } = await cliSite(echo);
    for (const id of ['plain', '注文一二三四', '👩‍👩‍👧', 'e\u0301']) await engine.dispatch(echo, {}, { id });
    const rows = (await cli('list')).out.trim().split('\n').slice(1);
    expect(rows.map((row) => stringWidth(row.split('echo')[0]))).toEqual([14, 14, 14, 14]);
  });

  test("users' text cannot steer the terminal, and JSON still gives it back whole", async () => {
    const text = 'a\u001b[2J\u009b31m\r\u202e\u2028\u007fz';
    const hostile = workflow('w\u202e', { maxAttempts: 1 }).step(text, () => {
      throw new Error(text);
    });
    const { engine, cli, json } = await cliSite(hostile);
    const { id } = await until(engine, await engine.dispatch(hostile, { [text]: text }), 'failed');
    const calls = [['list'], ['stats'], ['cancel', text], [text]];
    for (const verb of ['status', 'explain', 'timeline', 'graph']) calls.push([verb, id]);
    for (const args of [...calls, ...calls.map((args) => [...args, '--json'])]) {
      const { out, err } = await cli(...args);
      expect((out + err).replaceAll('\n', ''), args[0]).toMatch(/^[^\p{Cc}\u202e\u2028]+$/u);
    }
    expect(await json('status', id)).toMatchObject({ step: text, state: { [text]: text } });
  });

  test('status --json has a form for every value that state can hold', async () => {
    const { engine, json } = await cliSite(echo);
    const id = await engine.dispatch(echo, {
      date: new Date(0),
      big: 2n ** 70n,
      map: new Map([[1, new Set([2n])]]),
      bytes: [new Uint8Array([104, 105]), Buffer.from('hi')],
      odd: [Number.NaN, -Infinity, undefined],
      absent: undefined,
    });
    expect((await json('status', id)).state).toStrictEqual({
      date: '1970-01-01T00:00:00.000Z',
      big: '1180591620717411303424',
      map: [[1, ['2']]],
      bytes: ['aGk=', 'aGk='],
      odd: ['NaN', '-Infinity', null],
    });
  });

  test('status sums up a wide wait and a long state', async () => {
    const { engine, cli } = await cliSite(review, report);
    const ids = await Promise.all(Array.from({ length: 100 }, () => engine.dispatch(review)));
    const id = await engine.dispatch(report, { ids });
    await until(engine, id, 'waiting_for_workflows');
    await engine.snapshot();
    const { out } = await cli('status', id);
    expect(out).toMatch(/Wait +workflow, mode quorum, needs 2\n {2}remaining .* and 95 more\n/);
    expect(out).toContain('64 more lines: see --json');
  });

  test('graph draws a workflow or a run, on a stopped store', async () => {
    const { engine, cli } = await cliSite(review, report);
    for (const id of ['first', 'second']) await engine.dispatch(review, {}, { id });
    const id = await engine.dispatch(report, { ids: ['first', 'second'] });
    await engine.close();
    expect((await cli('graph', '--workflow', 'review')).out).toMatch(/^flowchart.*legal/s);
    expect((await cli('graph', id, '--format', 'svg')).out).toMatch(/^<svg.*second.*<\/svg>\n$/s);
    expect(await cli('graph', '--workflow', 'review', '--version', '2')).toMatchObject({
      code: 3,
      err: expect.stringContaining('"review" version 1'),
    });
  });
});

describe('steering', () => {
  test('each verb reaches the run', async () => {
    const gate = new Gate();
    const flow = workflow('flow', { maxAttempts: 1 })
      .waitForSignal('paid', { resultKey: 'paid' })
      .waitForApproval({ name: 'legal' })
      .waitForInput()
      .step('work', gate.handler);
    const { engine, cli, json } = await cliSite(flow);
    const dispatched = await cli('dispatch', 'flow', '--id', 'a', '--input', '{"n":1}', '--priority=-1');
    expect(dispatched).toEqual({ code: 0, out: 'a\n', err: '' });
    expect((await cli('pause', 'a')).out).toBe('Paused run "a".\n');
    expect((await json('status', 'a')).status).toBe('paused');
    expect(await json('resume', 'a')).toEqual({ id: 'a', queued: false });
    for (const _ of [1, 2]) await cli('signal', 'a', 'paid', '--data', '5', '--idempotency-key', 'k');
    expect(await cli('approve', 'a', '--step', 'other')).toMatchObject({ code: 1, out: '' });
    await cli('reject', 'a', '--data', '"too long"');
    expect((await json('status', 'a')).error).toMatchObject({ code: 'rejected', data: 'too long' });
    await cli('retry', 'a');
    await cli('approve', 'a', '--step', 'legal', '--data', 'true');
    await cli('submit', 'a', '--data', '[1]');
    const { signal } = await gate.reached();
    await cli('cancel', 'a');
    expect(signal.aborted).toBe(true);
    expect((await engine.status('a')).state).toEqual({ n: 1, paid: 5, approval: true, input: [1] });
    expect((await json('timeline', 'a')).filter(({ type }) => type === 'signalled')).toHaveLength(1);
  });

  test('on a stopped store it says that a command was only queued', async () => {
    const { engine, cli, json, reopen } = await cliSite(review);
    await engine.close();
    const { code, out, err } = await cli('dispatch', 'review', '--id', 'a');
    expect([code, out, err]).toEqual([0, 'a\n', expect.stringContaining('Queued only')]);
    expect(await json('approve', 'a')).toEqual({ id: 'a', queued: true });
    expect((await cli('status', 'a')).err).toContain('not yet applied: 2 commands');
    expect(await json('stats')).toMatchObject({ hasEngine: false, queuedCommands: 2 });
    await (await reopen()).result('a');
    expect(await json('stats')).toMatchObject({ hasEngine: true, queuedCommands: 0, runs: { completed: 1 } });
    expect((await cli('stats')).out).toMatch(/^WORKFLOW {2}COMPLETED {2}TOTAL\nreview +1 {6}1\n/);
  });
});

describe('upkeep', () => {
  test.each(['live', 'stopped'])('prune, backup and verify work on a %s store', async (state) => {
    const { engine, cli, json } = await cliSite(echo, review);
    await engine.dispatch(echo);
    const id = await engine.dispatch(review);
    if (state === 'stopped') await engine.close();
    for (const [age, reason] of Object.entries({ 30: 'has no unit', '6M': 'minutes or months' }))
      expect(await cli('prune', '--older-than', age)).toMatchObject({
        code: 2,
        err: expect.stringContaining(reason),
      });
    expect(await json('prune', '--older-than', '30 days')).toEqual({ pruned: 0 });
    expect((await cli('prune', '--older-than', '0')).out).toBe('Pruned 1 run.\n');
    const copy = join(tempDirectory(), 'copy');
    expect((await cli('backup', copy)).code).toBe(0);
    expect((await cli('backup', copy)).code).toBe(2);
    expect(await cli('verify')).toMatchObject({ code: 0, out: expect.stringContaining('sound') });
    const { runs } = JSON.parse((await waitstate('list', '--json', '--store', copy)).out);
    expect(runs).toMatchObject([{ id, status: 'waiting_for_signal' }]);
  });

  test('verify reports an index that disagrees with the runs', async () => {
    const { engine, cli, path } = await cliSite(review);
    await engine.dispatch(review, {}, { id: 'lost' });
    await engine.close();
    const database = await openSharedDatabase(path, { readOnly: false });
    await database.commit(new Map([['run/lost', undefined]])).finally(() => database.close());
    expect(await cli('verify')).toMatchObject({ code: 4, out: expect.stringMatching(/"lost".*damaged/s) });
  });
});
