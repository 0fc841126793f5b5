import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { createTestEngine } from 'waitstate/testing';

test('a script is not updated by a rerun of a run that it no longer waits for', async () => {
  const other = workflow('other').waitForSignal('go');
  const flow = workflow('flow').script('think', async (_, run) => {
    await run.waitForWorkflow('first', 'a');
    await run.waitForWorkflow('second', 'b');
  });
  await using engine = await createTestEngine({ workflows: [other, flow] });
  for (const id of ['a', 'b']) await engine.dispatch(other, {}, { id });
  const id = await engine.dispatch(flow);
  await engine.signal('a', 'go');
  await engine.advance('1 minute');
  const before = await engine.status(id);
  expect(before?.waitingFor).toEqual(['b']);
  await engine.rerun('a');
  await engine.runUntilIdle();
  expect(await engine.status(id)).toEqual(before);
});
