import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { internals } from '../../src/engine/internals.js';
import { simulate } from '../support/simulation.js';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

test('XState keeps nothing of an actor that its run has let go without a stop', async () => {
  const waiting = workflow('waiting').waitForSignal('go');
  const { engine } = await simulate({ workflows: [waiting] });
  await engine.dispatch(waiting, {}, { id: 'a' });
  const { supervisor, runs } = internals.get(engine);
  const actor = new WeakRef(supervisor.actorOf(runs.get('a')));
  supervisor.release(runs.get('a'));
  await setImmediate();
  collect();
  expect(actor.deref()).toBeUndefined();
  await engine.signal('a', 'go');
  expect(await engine.result('a')).toEqual({});
});
