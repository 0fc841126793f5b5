import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { decodeRow } from '../../src/store/codec.js';
import { START } from '../support/manual-clock.js';
import { simulate } from '../support/simulation.js';

const range = (count: number) => Array.from({ length: count }, (_, index) => index);

test('a run that keeps its place does not hide how long the others have been queued', async () => {
  const flow = workflow<{ left: number }>('flow')
    .step('count', ({ left }) => ({ left: left - 1 }), { queue: 'slow' })
    .repeatUntil('count', ({ left }) => left === 0);
  const { sim, engine } = await simulate({ queues: { slow: { rateLimit: { limit: 1, per: 100 } } } });
  for (const _ of range(5)) await engine.dispatch(flow, { left: 40 });
  await sim.advance(2000);
  expect((await engine.stats()).queues.slow.oldestQueuedAt).toEqual(new Date(START));
});

test('scripts that wait on disk for a replay hold up no step, and stay there through a crash', async () => {
  const COUNT = 200;
  let ended = 0;
  let endedBefore: number;
  const talker = workflow('talker').script('talk', async (_, run) => {
    await run.step('say', () => 'word');
    await run.delay('rest', '1h');
    ended++;
  });
  const plain = workflow('plain').step('note', () => {
    endedBefore = ended;
  });
  const { sim, engine } = await simulate({
    workflows: [talker, plain],
    workingSet: 0,
    workingSetBytes: 4096,
  });

  for (const _ of range(COUNT)) await engine.dispatch(talker);
  await sim.idle();
  const shelved = () => sim.keys('ready//replays/').length;
  await new Promise<void>((resolve) => {
    sim.onCommit = () => shelved() > COUNT / 2 && resolve(sim.crash());
    void sim.advance(3_600_000);
  });
  sim.onCommit = () => {};
  const idle = sim.keys('status/running-idle/').flatMap((key) => decodeRow(key, sim.rows.get(key)));
  expect(idle.filter(Boolean)).toHaveLength(shelved());
  sim.onOpen = (next) => void next.dispatch(plain);
  const next = await sim.open(talker, plain);
  expect(endedBefore).toBeLessThan(COUNT / 2);
  expect((await next.stats()).runs.completed).toBe(COUNT + 1);
});
