import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { Simulation } from '../support/simulation.js';

const child = workflow('child').step('work', () => ({}));
const declared = workflow('declared').runWorkflow(child);
const script = workflow('script').script('body', (_, run) => run.runWorkflow('one', child, {}), {
  children: [child],
});

test("children's ids sort as their parents were made, and differ within a millisecond", async () => {
  const sim = new Simulation();
  const engine = await sim.open(declared, script);
  const moments: string[][] = [];
  for (let moment = 0; moment < 8; moment++) {
    const parents = await Promise.all(
      [declared, declared, script, script].map((one) => engine.dispatch(one)),
    );
    for (const id of parents) await engine.result(id);
    const lists = await Promise.all(parents.map((parentId) => engine.list({ parentId })));
    moments.push(lists.flatMap(({ runs }) => runs.map(({ id }) => id)).sort());
    await sim.advance(7);
  }
  const ids = moments.flat();
  expect(new Set(ids).size).toBe(32);
  expect(ids).toEqual(ids.toSorted());
});
