import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { simulate } from '../support/simulation.js';
import { codeOf } from '../support/until.js';

const secret = (sizeBytes: number) => 'hush'.repeat(sizeBytes / 4);

test('a large input is told from another after a step has overwritten it, and after a restart', async () => {
  const flow = workflow<{ a: string; b: number }>('flow').step('replace', () => ({ a: 'x'.repeat(30_000) }));
  const { sim, engine } = await simulate({ workflows: [flow] });
  await engine.result(await engine.dispatch(flow, { a: secret(20_000), b: 1 }, { id: 'r' }));
  const next = await sim.open(flow);
  expect(await next.dispatch(flow, { b: 1, a: secret(20_000) }, { id: 'r' })).toBe('r');
  expect(await codeOf(next.dispatch(flow, { a: secret(20_000), b: 2 }, { id: 'r' }))).toBe('id_conflict');
});

test.each([
  [40, undefined],
  [8000, undefined],
  [20_000, undefined],
  [20_000, 'x'.repeat(2000)],
])('without history, an overwritten input of %i bytes is in no row (%#)', async (sizeBytes, value) => {
  const flow = workflow<{ secret: string }>('flow', { history: false }).step('scrub', () => ({
    secret: value,
  }));
  const { sim, engine } = await simulate({ workflows: [flow], snapshotInterval: 1000 });
  await engine.result(await engine.dispatch(flow, { secret: secret(sizeBytes) }));
  await engine.close();
  expect(sim.keys().filter((key) => Buffer.from(sim.rows.get(key)).includes('hush'))).toEqual([]);
});
