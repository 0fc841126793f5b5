// One life of a process in which a handler kills it, while five slow ones are under way.
import { setTimeout as sleep } from 'node:timers/promises';
import { openEngine, workflow } from 'waitstate';

const { path, maxRecoveries } = JSON.parse(process.argv[2]);
const slow = workflow('slow').step('work', () => sleep(150));
const fatal = workflow('fatal').step('work', () =>
  sleep(20).then(() => void process.kill(process.pid, 'SIGKILL')),
);

const engine = await openEngine({ path, workflows: [slow, fatal], maxRecoveries });
const flows = [slow, slow, fatal, slow, slow, slow];
const ids = await engine.dispatchMany(flows.map((flow, index) => ({ workflow: flow, id: `run${index}` })));
const outcomes = ids.map((id) =>
  engine.result(id).then(
    () => 'completed',
    ({ code }) => code,
  ),
);
console.log(`outcomes: ${await Promise.all(outcomes)}`);
await engine.close();
