// A run's first few signals are kept in its record, and large or later ones in rows.
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { names } from '../scheduling/support.js';
import { Simulation } from '../support/simulation.js';

const steps = names('take', 7);
const listener = steps.reduce(
  (draft, name) => draft.waitForSignal('note', { name, resultKey: name }),
  workflow('listener'),
);

test.each([
  ['small', []],
  ['large first', [0]],
  ['large third', [2]],
])('a rerun or a fork from any step gets its signals again: %s', async (_, large) => {
  const sim = new Simulation();
  let engine = await sim.open(listener);
  const notes = steps.map((name, index) => ({ text: name.padEnd(large.includes(index) ? 500 : 0) }));
  const expected = Object.fromEntries(steps.map((name, index) => [name, notes[index]]));
  const id = await engine.dispatch(listener);
  for (const note of notes) await engine.signal(id, 'note', note);
  for (const from of [...steps, ...steps.toReversed()]) {
    await engine.rerun(id, { from });
    expect(await engine.result(id), from).toEqual(expected);
    engine = await sim.open(listener);
    expect(await engine.result(await engine.fork(id, { from })), from).toEqual(expected);
    expect([...auditStore(sim.disk.open())]).toEqual([]);
  }
  await engine.prune({ olderThan: 0 });
  await engine.close();
  expect(sim.keys('part/')).toEqual([]);
});
