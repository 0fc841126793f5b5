import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jumpTo, workflow } from '../../src/index.js';
import { auditStore } from '../../src/store/audit.js';
import { simulate } from '../support/simulation.js';

const message = (turn: number) => ({ turn, text: `${turn}`.padEnd(2000, ' text') });

test('steps that each append to a list write what they add, and not the whole list again', async () => {
  let flow = workflow<{ messages: object[] }>('chat');
  for (let turn = 0; turn < 100; turn++)
    flow = flow.step(`turn ${turn}`, ({ messages }) => ({ messages: [...messages, message(turn)] }));
  const { sim, engine } = await simulate({ workflows: [flow] });
  let written = 0;
  sim.onCommit = (writes) => {
    for (const row of writes.values()) written += row?.length ?? 0;
  };
  await engine.dispatch(flow, { messages: [] }, { id: 'chat' });
  await sim.idle();
  const { messages } = await (await sim.open(flow)).result('chat');
  expect(messages).toEqual(Array.from({ length: 100 }, (_, turn) => message(turn)));
  // The list is 0.2 MB, and to write it at each step would take 10 MB.
  expect(written).toBeLessThan(1_200_000);
});

const EDITS = {
  append: (list, turn) => [...list, message(turn)],
  appendMany: (list, turn) => [...list, message(turn), message(-turn), message(turn)],
  dropLast: (list) => list.slice(0, -1),
  dropFirst: (list) => list.slice(1),
  changeLast: (list, turn) => [...list.slice(0, -1), message(turn)],
  swapKeys: (list) => list.map(({ turn, text }) => ({ text, turn })),
  clear: () => [],
};

test('whatever is done to a list, a restart and a fork from any step find it as it was', async () => {
  const edit = fc.constantFrom('append', 'append', 'append', ...Object.keys(EDITS));
  const plans = fc.sample(fc.tuple(fc.array(edit, { minLength: 6, maxLength: 14 }), fc.boolean()), {
    seed: 21,
    numRuns: 25,
  });
  for (const [edits, loops] of plans) {
    // What each step was last given, by run: the oracle.
    const given = new Map<string, string>();
    let flow = workflow<{ list: object[]; laps: number }>('edits');
    for (const [index, name] of edits.entries())
      flow = flow.step(`s${index}`, ({ list, laps }, { id }) => {
        if (id === 'run' || !given.has(`${id} ${index}`)) given.set(`${id} ${index}`, JSON.stringify(list));
        return { list: EDITS[name](list, 100 * laps + index + 1) };
      });
    const end = ({ list, laps }) => {
      given.set('end', given.get('end') ?? '');
      if (loops && laps < 2) return jumpTo('s2', { laps: laps + 1 });
      if (given.get('end') === '') given.set('end', JSON.stringify(list));
      return undefined;
    };
    const whole = flow.step('end', end, { branches: ['s2'] });
    const { sim, engine: first } = await simulate({ workflows: [whole] });
    await first.dispatch(whole, { list: [message(0)], laps: 0 }, { id: 'run' });
    await sim.idle();
    const engine = await sim.open(whole);
    expect(JSON.stringify((await engine.result('run')).list)).toBe(given.get('end'));
    for (const index of edits.keys()) {
      const id = await engine.fork('run', { from: `s${index}` });
      await sim.idle();
      expect(given.get(`${id} ${index}`), `${edits} from ${index}`).toBe(given.get(`run ${index}`));
    }
    expect([...auditStore(sim.disk.open())]).toEqual([]);
  }
});
