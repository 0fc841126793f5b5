import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';
import { simulate } from '../support/simulation.js';
import { gatherWarnings } from '../support/warnings.js';

const flow = workflow('flow').step('work', () => ({ n: 1 }));

function fail(): never {
  throw new Error('no metrics');
}

function throwUnreadable(): never {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  throw proxy;
}

const FAILURES = [
  ['throws', fail, 'no metrics'],
  ['rejects', async () => fail(), 'no metrics'],
  // biome-ignore lint/suspicious/noThenProperty: as a query builder has
  ['gives a thenable that fails', () => ({ then: (_, reject) => reject('no metrics') }), 'no metrics'],
  ['throws what cannot be read', throwUnreadable, ''],
];

test.each(FAILURES)('a listener that %s gives a warning, and stays', async (_, listener, message) => {
  const warnings = gatherWarnings();
  const engine = await createTestEngine();
  const heard = [];
  engine.on('completed', listener);
  engine.on('completed', ({ id }) => heard.push(id));
  for (const id of ['a', 'b'])
    expect(await engine.result(await engine.dispatch(flow, {}, { id }))).toEqual({ n: 1 });
  await engine.close();
  expect(heard).toEqual(['a', 'b']);
  const warning = expect.stringContaining(
    `WAITSTATE_LISTENER: A listener for "completed" failed: ${message}`,
  );
  expect(warnings).toEqual([warning, warning]);
});

test.each(FAILURES)('an observer that %s gives a warning', async (_, inspect, message) => {
  const warnings = gatherWarnings();
  const engine = await createTestEngine({ inspect });
  expect(await engine.result(await engine.dispatch(flow))).toEqual({ n: 1 });
  await engine.close();
  expect(warnings[0]).toContain(`WAITSTATE_LISTENER: The "inspect" observer failed: ${message}`);
});

test('a listener that always fails gives 20 warnings a minute, and hides no other', async () => {
  const warnings = gatherWarnings();
  const { sim, engine } = await simulate();
  engine.on('started', fail);
  for (let count = 0; count < 30; count++) await engine.result(await engine.dispatch(flow));
  expect(warnings).toHaveLength(20);
  engine.on('completed', fail);
  await engine.result(await engine.dispatch(flow));
  await sim.idle();
  expect(warnings.slice(20)).toEqual([expect.stringContaining('"completed"')]);
  await sim.advance(60_000);
  await engine.result(await engine.dispatch(flow));
  await sim.idle();
  expect(warnings).toHaveLength(23);
});
