import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { internals } from '../../src/engine/internals.js';
import { simulate } from '../support/simulation.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

async function withActors(...ids: string[]) {
  const waiting = workflow('waiting').waitForSignal('go');
  const { engine } = await simulate({ workflows: [waiting] });
  for (const id of ids) await engine.dispatch(waiting, {}, { id });
  const { supervisor, runs } = internals.get(engine);
  return {
    engine,
    actorOf: (id) => supervisor.actorOf(runs.get(id)),
    release: (id) => supervisor.release(runs.get(id)),
  };
}

test('of the actors that runs have let go without a stop, only the last is kept', async () => {
  const ids = ['a', 'b', 'c'];
  const { engine, actorOf, release } = await withActors(...ids);
  const actors = ids.map((id) => new WeakRef(actorOf(id)));
  ids.forEach(release);
  await setImmediate();
  collect();
  expect(actors.map((actor) => actor.deref()?.id)).toEqual([undefined, undefined, 'c']);
  for (const id of ids) await engine.signal(id, 'go', { id });
  for (const id of ids) expect(await engine.result(id)).toEqual({ id });
});

test('a run that takes over an actor ends under its own id, and leaves the other as it was', async () => {
  const { engine, actorOf, release } = await withActors('a', 'b');
  const actor = actorOf('a');
  release('a');
  await engine.cancel('b');
  expect([actor.id, actor.getSnapshot().value]).toEqual(['b', 'cancelled']);
  expect((await engine.status('a')).status).toBe('waiting_for_signal');
  await engine.signal('a', 'go');
  expect(await engine.result('a')).toEqual({});
});
