// Emits until it is killed.
import { setTimeout } from 'node:timers/promises';
import { openEngine, workflow } from 'waitstate';

const flow = workflow('flow').step('speak', async (_, { emit }) => {
  for (let index = 0; ; index++) await Promise.all([emit(index), setTimeout(1)]);
});
const engine = await openEngine({ path: process.argv[2], workflows: [flow] });
await engine.dispatch(flow, {}, { id: 'run' });
console.log('ready');
