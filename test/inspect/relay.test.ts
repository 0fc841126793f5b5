import { Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { serveInspector } from 'waitstate/inspect';
import { internalsOf } from '../../src/engine/internals.js';
import { testEngine } from '../support/engines.js';
import { codeOf, eventually } from '../support/until.js';
import { open } from '../testing/support.js';
import { eventsUrl, listen, request } from './support.js';

const source = workflow('source').waitForApproval({ name: 'gate' });
const waiter = workflow('waiter').waitForWorkflows('on', { name: 'wait', mode: 'quorum', quorum: 1 });

async function parkedPair(options = {}) {
  const { engine } = await open(options);
  await engine.dispatch(source, { visible: 'plain-value', _secret: 'private-value' }, { id: 's' });
  await engine.dispatch(waiter, { on: ['s'] }, { id: 'w' });
  await engine.runUntilIdle();
  return engine;
}

describe('what a page gets', () => {
  test('attached late, it gets whole machines, wait states and messages, of runs that are not in memory', async () => {
    const engine = await parkedPair();
    await engine.crash();
    const page = await listen(await serveInspector(engine));
    expect(await page.seen('waiter w')).toMatchObject({
      value: { wait: 'waiting' },
      context: { tally: { needed: 1, succeeded: 0 }, waitingFor: ['s'] },
    });
    const { definition, parentId, rootId } = page.actor('waiter w');
    expect(JSON.parse(page.definitions[definition])).toEqual(
      JSON.parse(
        JSON.stringify(waiter.machine.config, (_, value) =>
          typeof value === 'function' ? { type: value.name } : value,
        ),
      ),
    );
    expect([parentId, rootId]).toEqual(Array(2).fill(page.actor('supervisor').sessionId));

    await engine.approve('s');
    await eventually(() => expect(page.snapshotOf('waiter w').status).toBe('done'));
    expect(page.names()).toEqual(['supervisor', 'source s', 'waiter w']);
    expect(page.messages()).toEqual([
      'source s > supervisor: xstate.done.actor.s',
      'supervisor > waiter w: dependency.completed',
      'waiter w > supervisor: xstate.done.actor.w',
    ]);
    expect(JSON.stringify(page.events)).not.toMatch(/plain-value|private-value/);
  });

  test("of a parked script, it gets the names of the open waits, and no call's value or prompt", async () => {
    const { engine } = await open();
    const scripted = workflow('scripted').script('think', async (_, run) => {
      const prompt = await run.step('model', () => 'private-value');
      await Promise.all([run.waitForApproval('spend', { prompt }), run.delay('nap', '1h')]);
    });
    await engine.dispatch(scripted, {}, { id: 's' });
    // Long enough that the next engine leaves it on disk.
    await engine.advance('2m');
    await engine.crash();
    const page = await listen(await serveInspector(engine));
    expect(await page.seen('scripted s')).toMatchObject({
      value: { think: 'waiting' },
      context: { waitingFor: ['spend', 'nap'] },
    });
    await engine.approve('s');
    await engine.runUntilIdle();
    await eventually(() => expect(page.snapshotOf('scripted s').context.waitingFor).toEqual(['nap']));
    expect(JSON.stringify(page.events)).not.toContain('private-value');
  });

  test('opened later, it gets what happened since the inspector was served', async () => {
    const engine = await parkedPair();
    const url = await serveInspector(engine);
    await engine.approve('s');
    await engine.runUntilIdle();
    for (const page of [await listen(url), await listen(url)])
      await eventually(() =>
        expect(page.messages()).toContain('supervisor > waiter w: dependency.completed'),
      );
  });

  test('includeState sends public state of any kind, up to a size, and never a private key', async () => {
    const engine = await parkedPair();
    const page = await listen(await serveInspector(engine, { includeState: true }));
    const odd = {
      big: 1n,
      map: new Map([[1, new Set([2])]]),
      bytes: new Uint8Array(3),
      at: new Date(0),
      text: 'é\r\n\n',
    };
    await engine.dispatch(source, odd, { id: 'odd' });
    await engine.dispatch(source, { text: 'x'.repeat(20_000) }, { id: 'large' });
    expect((await page.seen('source large')).context.state).toBe('(too large to show)');
    expect(page.snapshotOf('source odd').context.state).toEqual({
      big: '1n',
      map: [[1, [2]]],
      bytes: '(3 bytes)',
      at: '1970-01-01T00:00:00.000Z',
      text: odd.text,
    });
    expect(page.snapshotOf('source s').context.state).toEqual({ visible: 'plain-value' });
    expect(JSON.stringify(page.events)).not.toMatch(/_secret|private-value/);
  });

  test.each([
    [{ workflow: waiter }],
    [{ workflow: ['waiter'] }],
    [{ id: 'w' }],
    [{ id: ['w', 7], workflow: 'other' }],
  ])('a filter hides all other runs: %#', async (filter) => {
    const engine = await parkedPair();
    const page = await listen(await serveInspector(engine, filter));
    await engine.dispatch(source, {}, { id: 'later' });
    await engine.approve('s');
    await eventually(() => expect(page.snapshotOf('waiter w')?.status).toBe('done'));
    expect(page.names()).toEqual(['supervisor', 'waiter w']);
    expect(page.messages()[0]).toBe('supervisor > waiter w: dependency.completed');
    expect(JSON.stringify(page.events)).not.toMatch(/actor\.s\b|later/);
  });

  test('a run that is named appears though it has finished', async () => {
    const engine = await parkedPair();
    await engine.reject('s');
    await engine.runUntilIdle();
    const page = await listen(await serveInspector(engine, { id: 's' }));
    expect((await page.seen('source s')).value).toBe('failed');
  });

  test('one that does not read is cut off, nothing is observed then, and the next starts afresh', async () => {
    const engine = await parkedPair();
    const url = await serveInspector(engine, { includeState: true });
    const taps = internalsOf(engine, 'test').taps.all;
    const slow = (await request(eventsUrl(url))).pause();
    const noisy = workflow('noisy').step('a', () => {});
    // Socket buffers hold some of it, and their size is the system's choice.
    for (let round = 0; round < 40 && internalsOf(engine, 'test').taps.all.length === taps.length; round++) {
      await Promise.all(
        Array.from({ length: 200 }, () => engine.dispatch(noisy, { text: 'x'.repeat(16_000) })),
      );
      await engine.runUntilIdle();
    }
    expect(internalsOf(engine, 'test').taps.all).toHaveLength(taps.length - 1);
    await expect(text(slow)).rejects.toThrow('aborted');
    const page = await listen(url);
    await page.seen('waiter w');
    expect(page.names()).toEqual(['supervisor', 'source s', 'waiter w']);
  });
});

describe('the relay', () => {
  test('listens on loopback, and answers only its own host, origin and token', async () => {
    const listening = vi.spyOn(Server.prototype, 'listen');
    onTestFinished(() => listening.mockRestore());
    const url = await serveInspector(await parkedPair());
    expect(listening.mock.contexts[0].address().address).toBe('127.0.0.1');
    for (const target of [url, eventsUrl(url)]) {
      const statusOf = async (at: string, headers = {}) => (await request(at, headers)).statusCode;
      expect(await statusOf(target, { origin: new URL(url).origin })).toBe(200);
      expect(await statusOf(target, { host: 'localhost:1234' })).toBe(200);
      for (const host of ['other.test', 'localhost.other.test'])
        expect(await statusOf(target, { host })).toBe(403);
      for (const origin of ['http://other.test', 'http://127.0.0.1:1', 'null'])
        expect(await statusOf(target, { origin })).toBe(403);
      for (const wrong of [`${target}x`, target.split('?')[0]]) expect(await statusOf(wrong)).toBe(403);
    }
    expect((await request(url.replace('/?', '/other?'))).statusCode).toBe(404);
    expect((await request(url)).headers['content-security-policy']).toContain(
      'frame-src https://stately.ai;',
    );
  });

  test.each(['close', 'abort'])('stops on %s, and leaves nothing attached', async (how) => {
    const engine = await testEngine();
    expect(internalsOf(engine, 'test').taps.all).toEqual([]);
    const stopping = new AbortController();
    const url = await serveInspector(engine, { signal: stopping.signal });
    const page = await listen(url);
    if (how === 'close') await engine.close();
    else stopping.abort();
    await page.ended;
    await eventually(() => expect(internalsOf(engine, 'test').taps.all).toEqual([]));
    await expect(request(url)).rejects.toThrow('ECONNREFUSED');
  });

  test('refuses what it cannot serve', async () => {
    const engine = await testEngine();
    const port = Number(new URL(await serveInspector(engine)).port);
    for (const options of [
      { port },
      { port: -1 },
      { inspectorUrl: 'javascript:1' },
      { workflow: 3 },
      { state: true },
    ])
      expect(await codeOf(serveInspector(engine, options))).toBe('invalid_argument');
    expect(await codeOf(serveInspector({}))).toBe('invalid_argument');
    expect(await codeOf(serveInspector(engine, { signal: AbortSignal.abort() }))).toBe('aborted');
    await engine.close();
    expect(await codeOf(serveInspector(engine))).toBe('engine_closed');
  });
});
