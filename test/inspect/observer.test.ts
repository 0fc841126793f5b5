import { createInspector } from '@statelyai/inspect';
import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { internalsOf } from '../../src/engine/internals.js';
import { eventually } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';
import { open } from '../testing/support.js';

const source = workflow('source').waitForApproval({ name: 'gate' });
const waiter = workflow('waiter').waitForWorkflow('on', { name: 'wait' });

async function observed(options = {}) {
  const events = [];
  const { engine } = await open({
    workflows: [source, waiter],
    inspect: (event) => events.push(event),
    ...options,
  });
  const of = (type: string) => events.filter((event) => event.type === `@xstate.${type}`);
  const messages = () =>
    of('event')
      .filter(({ sourceRef, event }) => sourceRef && event.type !== 'xstate.init')
      .map(({ sourceRef, actorRef, event }) => `${sourceRef.id} > ${actorRef.id}: ${event.type}`);
  const actors = () => of('actor').map(({ actorRef }) => actorRef.id);
  return { engine, events, of, messages, actors };
}

async function play(engine) {
  await engine.dispatch(source, {}, { id: 's' });
  for (const id of ['w1', 'w2']) await engine.dispatch(waiter, { on: 's' }, { id });
  await engine.runUntilIdle();
  await engine.approve('s');
  await engine.runUntilIdle();
}

test('sees the supervisor, each run, and a completion reaching its waiters', async () => {
  const { engine, actors, messages } = await observed();
  await play(engine);
  expect(actors()).toEqual(['supervisor', 's', 'w1', 'w2']);
  expect(messages()).toEqual([
    's > supervisor: xstate.done.actor.s',
    'supervisor > w1: dependency.completed',
    'w1 > supervisor: xstate.done.actor.w1',
    'supervisor > w2: dependency.completed',
    'w2 > supervisor: xstate.done.actor.w2',
  ]);
});

test('a failed run that is retried stays the same actor', async () => {
  const { engine, actors, messages, events } = await observed();
  await engine.dispatch(source, {}, { id: 's' });
  await engine.dispatch(waiter, { on: 's' }, { id: 'w' });
  await engine.reject('s');
  await engine.runUntilIdle();
  await engine.retry('s');
  expect(messages()).toEqual([
    's > supervisor: run.changed',
    'supervisor > w: dependency.failed',
    'w > supervisor: run.changed',
    's > supervisor: run.changed',
  ]);
  expect(actors()).toEqual(['supervisor', 's', 'w']);
  expect(new Set(events.map(({ actorRef }) => actorRef)).size).toBe(3);
});

test('cannot tell when runs leave memory', async () => {
  const transcript = async (workingSet: number) => {
    const { engine, events } = await observed({ workingSet });
    const released = vi.fn();
    internalsOf(engine, 'test').taps.add({ released });
    await play(engine);
    expect(new Set(events.map(({ actorRef }) => actorRef.sessionId)).size).toBe(4);
    // Each of the three leaves once when it has finished.
    expect(released.mock.calls.length > 3).toBe(workingSet < 3);
    return events.map(({ type, actorRef, event, action, snapshot }) => [
      type,
      actorRef.id,
      event?.type,
      action?.type,
      snapshot?.value,
      snapshot?.status,
    ]);
  };
  const roomy = await transcript(Infinity);
  for (const workingSet of [1, 0]) expect(await transcript(workingSet)).toEqual(roomy);
  expect(roomy.flat()).not.toContain('stopped');
});

test('a run appears when it starts, though its first handler has yet to return, or it has none', async () => {
  const { engine, of, actors } = await observed();
  await engine.dispatch(
    workflow('slow').step('think', () => new Promise(() => {})),
    {},
    { id: 'slow' },
  );
  expect(of('snapshot').at(-1).snapshot.value).toEqual({ think: 'running' });
  await engine.dispatch(workflow('empty'), {}, { id: 'supervisor' });
  expect(actors()).toEqual(['supervisor', 'slow', 'supervisor']);
  expect(of('actor')[2].actorRef.getSnapshot().status).toBe('done');
});

test('restored runs appear where they are parked, the newest 500 at once and the rest when they move', async () => {
  const { engine, events, of, actors } = await observed();
  const ids = Array.from({ length: 502 }, (_, index) => `s${index}`);
  await Promise.all(ids.map((id) => engine.dispatch(source, {}, { id })));
  await engine.approve('s501');
  await engine.runUntilIdle();
  events.length = 0;
  await engine.crash();
  expect(actors()).toEqual(['supervisor', ...ids.slice(1, 501)]);
  expect(of('snapshot').at(-1).snapshot.value).toEqual({ gate: 'waiting' });
  await engine.approve('s0');
  await engine.approve('s1');
  expect(actors().slice(501)).toEqual(['s0']);
});

test('a blocked run appears once it moves', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const { engine, events, actors, messages } = await observed();
  await engine.dispatch(source, {}, { id: 's' });
  events.length = 0;
  await engine.crash({ workflows: [] });
  warn.mockRestore();
  expect(actors()).toEqual(['supervisor']);
  await engine.cancel('s');
  expect([actors(), messages()]).toEqual([['supervisor', 's'], ['s > supervisor: xstate.done.actor.s']]);
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['rejects', async () => JSON.parse('{')],
  ['sends to a run', ({ actorRef }) => actorRef.id === 'w1' && actorRef.send({ type: 'cancel' })],
])('one that %s harms no run', async (_, inspect) => {
  gatherWarnings();
  const { engine } = await open({ inspect });
  await play(engine);
  expect((await engine.stats()).runs.completed).toBe(3);
});

test("the Stately library's own observer gets machines, parents and senders", async () => {
  const sent = [];
  const { engine } = await open({
    workingSet: 1,
    inspect: createInspector({ send: (event) => sent.push(event) }).inspect,
  });
  await play(engine);
  const named = (name: string) => sent.find((event) => event.name === name);
  await eventually(() => {
    const { sessionId } = named('w2');
    const sourceId = named('supervisor').sessionId;
    expect(sent).toContainEqual(
      expect.objectContaining({ sessionId, sourceId, event: { type: 'dependency.completed' } }),
    );
  });
  expect(named('w2').parentId).toBe(named('supervisor').sessionId);
  expect(JSON.parse(named('w2').definition).states).toHaveProperty('wait');
});

test('sees a script park, and the completion that decides its wait', async () => {
  const scripted = workflow('scripted').script('think', async (_, run) => {
    await run.waitForWorkflow('source', 's');
  });
  const { engine, of, messages } = await observed();
  await engine.dispatch(source, {}, { id: 's' });
  await engine.dispatch(scripted, {}, { id: 'w' });
  await engine.runUntilIdle();
  await engine.approve('s');
  await engine.runUntilIdle();
  expect(messages()).toContain('supervisor > w: dependency.completed');
  const values = of('snapshot').flatMap(({ actorRef, snapshot }) =>
    actorRef.id === 'w' ? snapshot.value : [],
  );
  expect(values).toEqual([{ think: 'running' }, { think: 'waiting' }, { think: 'running' }, 'completed']);
});
