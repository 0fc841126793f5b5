import { expect, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { reopenable } from '../support/engines.js';
import { Gate } from '../support/gates.js';
import { tempDirectory } from '../support/stores.js';
import { eventually, until } from '../support/until.js';
import { cliSite, waitstate } from './support.js';

/** A store whose owner has these queues, and a workflow `ask` that waits at a gate in the first. */
async function queueSite(...names: string[]) {
  const path = tempDirectory();
  const gate = new Gate();
  const ask = workflow('ask').step('call', gate.handler, { queue: names[0] });
  const queues = Object.fromEntries(names.map((name) => [name, { concurrency: 1 }]));
  const open = reopenable({ path, queues });
  const cli = (...args: string[]) => waitstate('--store', path, ...args);
  const json = async (...args: string[]) => JSON.parse((await cli('--json', ...args)).out);
  return { gate, cli, json, reopen: () => open(ask), engine: await open(ask) };
}

test('pause-queue holds a queue until resume-queue, and both are safe to repeat', async () => {
  const { engine, gate, cli, json } = await queueSite('model');
  gate.open();
  expect(await cli('pause-queue', 'model')).toEqual({ code: 0, out: 'Paused queue "model".\n', err: '' });
  expect(await json('pause-queue', 'model')).toEqual({ queue: 'model', queued: false });
  const id = await engine.dispatch('ask');
  expect((await json('explain', id)).reason).toBe('queued');
  expect(gate.calls).toEqual([]);
  expect(await cli('resume-queue', 'model')).toEqual({ code: 0, out: 'Resumed queue "model".\n', err: '' });
  expect(await json('resume-queue', 'model')).toEqual({ queue: 'model', queued: false });
  await until(engine, id, 'completed');
});

test('on a stopped store pause-queue is only queued, and the next engine applies it', async () => {
  const { engine, cli, json, reopen } = await queueSite('model');
  await engine.close();
  expect(await cli('pause-queue', 'model')).toMatchObject({
    code: 0,
    out: expect.stringContaining('Queued only'),
  });
  expect(await json('pause-queue', 'model')).toEqual({ queue: 'model', queued: true });
  await reopen();
  await eventually(async () => expect((await json('stats')).queues.model.isPaused).toBe(true));
});

test.each(['pause-queue', 'resume-queue'])(
  '%s needs the name of a queue that the engine has',
  async (verb) => {
    const { cli } = await queueSite('model');
    expect(await cli(verb)).toMatchObject({ code: 2, err: expect.stringContaining(`${verb} needs <name>`) });
    expect(await cli(verb, 'modle')).toEqual({
      code: 2,
      out: '',
      err: expect.stringMatching(/^waitstate: .*modle.*\(invalid_argument\)\n$/),
    });
  },
);

test('stats shows the backlog of each queue', async () => {
  const { engine, gate, cli, json } = await queueSite('model', 'mail');
  for (const _ of [1, 2, 3]) await engine.dispatch('ask');
  await gate.reached();
  await engine.pauseQueue('mail');
  const oldest = (await engine.stats()).queues.model.oldestQueuedAt.toISOString();
  expect((await json('stats')).queues).toEqual({
    model: { running: 1, queued: 2, oldestQueuedAt: oldest, isPaused: false },
    mail: { running: 0, queued: 0, isPaused: true },
  });
  const lines = (await cli('stats')).out.split('\n');
  expect(lines).toContain('QUEUE  RUNNING  QUEUED  OLDEST                STATE');
  expect(lines).toContain(`model        1       2  ${oldest.slice(0, 19)}Z  open`);
  expect(lines).toContain('mail         0       0                        paused');
});

test('stats says until when a queue is held, also on a stopped store', async () => {
  const { engine, gate, cli, json } = await queueSite('model');
  gate.fail(new RetryAfterError('Too many requests.', new Date('2999-01-01'), { holdQueue: true }));
  await until(engine, await engine.dispatch('ask'), { wakeAt: new Date('2999-01-01') });
  await engine.pauseQueue('model');
  await engine.close();
  expect((await cli('stats')).out).toMatch(/\nmodel .* paused, held until 2999-01-01T00:00:00Z\n/);
  expect((await json('stats')).queues.model.heldUntil).toBe('2999-01-01T00:00:00.000Z');
});

test('stats has no table of queues for an engine that has none', async () => {
  const { cli, json } = await cliSite(workflow('echo'));
  expect((await cli('stats')).out).toMatch(/\n\(all\) +0\n\nAn engine has the store open\.\n$/);
  expect((await json('stats')).queues).toEqual({});
});

test("a queue's name cannot steer the terminal, and JSON still gives it back whole", async () => {
  const name = 'a\u001b[2J\u009b31m\r\n\u202e\u2028z';
  const { cli, json } = await queueSite(name);
  for (const args of [['pause-queue', name], ['stats'], ['resume-queue', name]]) {
    for (const flags of [[], ['--json']]) {
      const { code, out } = await cli(...args, ...flags);
      expect([code, out]).toEqual([0, expect.stringMatching(/a\\u001b\[2J.*z/)]);
      expect(out.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e\u2028]/u);
    }
  }
  expect(Object.keys((await json('stats')).queues)).toEqual([name]);
});
