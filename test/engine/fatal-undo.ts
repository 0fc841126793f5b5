// One life of a process. The first takes a run past its script. The others cancel it, and any replay kills them.
import { openEngine, workflow } from 'waitstate';

const { path } = JSON.parse(process.argv[2]);
let isFirstLife = false;
const order = workflow('order')
  .step('reserve', () => {}, { compensate: () => console.log('released') })
  .script('script', async (_, run) => {
    if (!isFirstLife) process.kill(process.pid, 'SIGKILL');
    for (const name of ['first', 'second']) await run.step(name, () => {}, { compensate() {} });
  })
  .waitForApproval();

const engine = await openEngine({ path, workflows: [order], maxRecoveries: 3 });
const run = await engine.status('order');
isFirstLife = !run;
if (isFirstLife) {
  const parked = new Promise((resolve) => engine.on('waiting', resolve));
  await engine.dispatch(order, {}, { id: 'order' });
  await parked;
  console.log('parked');
} else {
  if (run.status === 'waiting_for_signal') await engine.cancel('order');
  await engine.result('order').catch(() => {});
}
await engine.close();
