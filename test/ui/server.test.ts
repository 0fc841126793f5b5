import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { serveDashboard } from '../../src/ui/index.js';
import { tagLineOf } from '../../src/ui/tag-lines.js';
import { testEngine } from '../support/engines.js';
import { codeOf, eventually, listening, parked, rejection, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { order, report, stock, workflows } from './shop.js';

const open = dashboards();

/** A GET, or with a body a POST. Not `fetch`, which does not let a test choose the Host header. */
async function call(url: string, path: string, body?: unknown, extraHeaders = {}) {
  const { hostname, port, searchParams } = new URL(url);
  const headers = { authorization: `Bearer ${searchParams.get('token')}`, ...extraHeaders };
  const outgoing = request({ hostname, port, path, headers, method: body === undefined ? 'GET' : 'POST' });
  outgoing.end(typeof body === 'string' ? body : JSON.stringify(body));
  const [response] = await once(outgoing, 'response');
  const raw = await text(response);
  const data = response.headers['content-type'].startsWith('application/json') ? JSON.parse(raw) : raw;
  return { status: response.statusCode, headers: response.headers, data, size: raw.length };
}

describe('access', () => {
  test('it listens on loopback, and serves the page under a strict policy', async () => {
    const { url } = await open();
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{48}$/);
    const { data, headers } = await call(url, '/?run=1');
    expect(data).toContain('<title>Waitstate</title>');
    expect(headers['content-security-policy']).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers['content-security-policy']).not.toContain('unsafe');
    expect((await call(url, '/main.js')).data).toMatch(/Preact[\s\S]*MIT License/);
  });

  test.each([
    [{ authorization: '' }, 401],
    [{ authorization: 'Bearer wrong' }, 401],
    [{ host: 'example.invalid' }, 403],
    [{ host: 'localhost.example.invalid' }, 403],
    [{ origin: 'http://example.invalid' }, 403],
    [{ origin: 'http://127.0.0.1:1' }, 403],
    [{ origin: 'null' }, 403],
  ])('a request with %j gets %i, and changes nothing', async (headers, status) => {
    const { url, engine } = await open();
    const { id } = await listening(engine, await engine.dispatch(order, { total: 1 }));
    for (const path of ['overview', 'runs', `run?id=${id}`, `state?id=${id}`])
      expect((await call(url, `/api/${path}`, undefined, headers)).status).toBe(status);
    expect((await call(url, '/api/action', { id, type: 'cancel' }, headers)).status).toBe(status);
    expect((await engine.status(id)).status).toBe('waiting_for_signal');
  });

  test('it works through a tunnel from another local port', async () => {
    const { url } = await open();
    const headers = { host: 'localhost:9000', origin: 'http://localhost:9000' };
    expect((await call(url, '/api/overview', undefined, headers)).status).toBe(200);
  });

  test.each([
    ['/../package.json', undefined, 404, 'not_found'],
    ['/api/action', undefined, 404, 'not_found'],
    ['/api/run', undefined, 400, 'invalid_id'],
    ['/api/run?id=%E0%A4%A', undefined, 404, 'unknown_run'],
    ['/api/runs?status=stuck', undefined, 400, 'invalid_argument'],
    ['/api/action', '{', 400, 'invalid_argument'],
    ['/api/action', 'null', 400, 'invalid_argument'],
    ['/api/action', { id: 'a', type: 'close' }, 400, 'invalid_argument'],
    ['/api/action', { id: 'a', type: 'approve' }, 400, 'invalid_argument'],
    ['/api/action', { id: 'a', type: 'cancel' }, 404, 'unknown_run'],
  ])('%s with %j gets %i', async (path, body, status, code) => {
    const { url } = await open();
    expect(await call(url, path, body)).toMatchObject({ status, data: { code } });
    expect((await call(url, '/api/overview')).status).toBe(200);
  });

  test('a body is bounded', async () => {
    const { url } = await open();
    expect((await call(url, '/api/action', ' '.repeat(2 ** 20 + 1))).status).toBe(413);
    expect((await call(url, '/api/action', '{}', { 'transfer-encoding': 'chunked' })).status).toBe(411);
  });

  test('it does not start on another host, a bad or busy port, or a mistyped store', async () => {
    const { url, path, pageDirectory } = await open();
    const serve = (options) => serveDashboard({ path, pageDirectory, ...options });
    expect((await rejection(serve({ host: '0.0.0.0' }))).message).toContain('127.0.0.1');
    expect(await codeOf(serve({ port: 70_000 }))).toBe('invalid_argument');
    expect((await rejection(serve({ port: Number(new URL(url).port) }))).message).toContain('Choose another');
    expect(await codeOf(serve({ path: join(path, 'typo') }))).toBe('store_missing');
    expect(existsSync(join(path, 'typo'))).toBe(false);
    await expect(serve({ pageDirectory: path })).rejects.toThrow('npm run build');
  });

  test('close frees the port', async () => {
    const { url, close } = await open();
    await call(url, '/');
    await close();
    await expect(call(url, '/')).rejects.toThrow(/ECONNRE|hang up/);
  });
});

describe('reading', () => {
  test('it counts and filters runs', async () => {
    const { url, engine, path } = await open({ workflows });
    await stock(engine);
    const { data } = await call(url, '/api/overview');
    expect(data).toMatchObject({ path, hasEngine: true, runs: { failed: 2, paused: 1, sleeping: 3 } });
    const { runs } = (await call(url, '/api/runs?status=failed&workflow=agent')).data;
    expect(runs).toMatchObject([{ step: 'search', problem: expect.stringContaining('403 Forbidden') }]);
  });

  test('the link of any tag finds its run, also for a bulk action', async () => {
    const { url, engine } = await open();
    const pairs = [
      ['a=b', 'c'],
      ['a', 'b=c'],
      ['note', 'one\ntwo=2'],
      ['["a', 'b","c"]'],
    ] as const;
    for (const [key, value] of pairs)
      await engine.dispatch(order, { total: 1 }, { id: key, tags: { [key]: value } });
    for (const [key, value] of pairs) {
      const filter = { tags: tagLineOf(key, value) };
      const { data } = await call(url, '/api/forecast', { type: 'cancelMany', filter });
      expect(data).toMatchObject({ ids: [key], filter });
    }
  });

  test('a 10,000-wide wait gives a small answer', async () => {
    const { url, engine } = await open();
    const wide = workflow<{ ids: number[] }>('wide').waitForWorkflows('ids', { ifMissing: 'wait' });
    const ids = Array.from({ length: 10_000 }, (_, index) => index);
    const { id } = await parked(engine, await engine.dispatch(wide, { ids }));
    const { data, size } = await call(url, `/api/run?id=${id}`);
    expect(data.progress).toMatchObject({ mode: 'all', total: 10_000, succeeded: 0 });
    expect(JSON.stringify(data.dependencies)).toContain('9,999 runs');
    expect(size).toBeLessThan(20_000);
  });

  test('a huge state or error is trimmed, and private keys stay private', async () => {
    const { url, engine } = await open();
    const huge = workflow('huge')
      .step('fill', () => ({
        text: 'x'.repeat(5_000_000),
        grid: Array.from({ length: 300 }, () => Array(300).fill(1)),
        kinds: [1n, new Date(0), new Uint8Array(3), new Map([[1, 2]]), new Set(['a']), undefined],
        _secret: 'hidden',
      }))
      .step('throw', () => {
        throw new NonRetryableError('y'.repeat(1_000_000));
      });
    const { id } = await until(engine, await engine.dispatch(huge), 'failed');
    const { data, size } = await call(url, `/api/state?id=${id}`);
    expect(data.children).toMatchObject([
      { key: 'text', text: expect.stringMatching(/4999500 more characters$/) },
      { key: 'grid', text: 'Array(300)', omitted: 200 },
      { key: 'kinds' },
    ]);
    const kinds = data.children[2].children.map((child) => child.text).join();
    expect(kinds).toBe('1n,Date 1970-01-01T00:00:00.000Z,Uint8Array(3),Map(1),Set(1),undefined');
    expect(size).toBeLessThan(50_000);
    expect((await call(url, `/api/run?id=${id}`)).size).toBeLessThan(30_000);
  });
});

describe('steering', () => {
  const review = workflow('review')
    .waitForDecision({ name: 'decide' })
    .repeatUntil('decide', ({ decision }) => decision.outcome === 'approved');

  test('an answer is for the opening of the gate that was shown', async () => {
    const { url, engine } = await open();
    const { id } = await listening(engine, await engine.dispatch(review));
    const gateOf = async () => (await call(url, `/api/run?id=${id}`)).data.gate;
    const answer = (type, { gateId }) => call(url, '/api/action', { id, type, gateId, data: gateId });
    const first = await gateOf();
    const refused = { status: 409, data: { code: 'not_waiting' } };
    expect(await answer('approve', { gateId: 'other' })).toMatchObject(refused);
    expect(await answer('approve', {})).toMatchObject({ status: 400 });
    await answer('reject', first);
    await eventually(async () => expect((await gateOf()).gateId).not.toBe(first.gateId));
    expect(await answer('approve', first)).toMatchObject(refused);
    const second = await gateOf();
    await answer('approve', second);
    expect(await engine.result(id)).toEqual({ decision: { outcome: 'approved', data: second.gateId } });
  });

  test('the forecast of a cancel with descendants has the runs that wait for those', async () => {
    const { url, engine } = await open();
    const parent = workflow('parent')
      .startWorkflows('items', review, { groupKey: 'group' })
      .waitForWorkflowGroup('group');
    const { id, waitingFor } = await parked(engine, await engine.dispatch(parent, { items: [{}] }));
    await parked(engine, await engine.dispatch(report, { inputs: waitingFor }, { id: 'outsider' }));
    const lost = async (descendants) =>
      (await call(url, '/api/forecast', { type: 'cancel', id, descendants })).data.ids;
    expect([await lost(false), await lost(true)]).toEqual([[], ['outsider']]);
  });

  test('a bulk action and its forecast say which runs it skips', async () => {
    const { url, engine } = await open();
    await engine.result(
      await engine.dispatch(
        workflow('short').step('only', () => {}),
        {},
        { id: 's' },
      ),
    );
    const action = { type: 'rerunMany', filter: { workflow: 'short' }, options: { from: 'typo' } };
    const refusals = ['"s": no_history'];
    expect((await call(url, '/api/forecast', action)).data).toMatchObject({
      sentences: ['It would skip 1 run.'],
      refusals,
    });
    expect((await call(url, '/api/action', action)).data.outcome).toEqual({
      text: 'Nothing changed. Skipped 1 run.',
      refusals,
      hasChanged: false,
    });
  });

  test('without an engine an action is saved for the next one', async () => {
    const { url, engine, path } = await open();
    const { id } = await listening(engine, await engine.dispatch(order, { total: 1 }));
    await engine.close();
    expect((await call(url, '/api/overview')).data.hasEngine).toBe(false);
    expect((await call(url, '/api/action', { id, type: 'pause' })).data).toEqual({ hasEngine: false });
    await until(await testEngine({ path, workflows: [order, report] }), id, 'paused');
    expect((await call(url, '/api/overview')).data.hasEngine).toBe(true);
  });
});
