// One life of a process whose step `work` kills it. The neighbour's handler is under way when that happens.
import { openEngine, workflow } from 'waitstate';

const { path, life } = JSON.parse(process.argv[2]);
// Their claims need not share a commit, so they wait for each other until both are suspects.
const areTogether = life < 2;
let begin: () => void;
const begun = new Promise<void>((resolve) => (begin = resolve));
const fatal = workflow('fatal').step('work', async () => {
  if (areTogether) await begun;
  process.kill(process.pid, 'SIGKILL');
});
const neighbour = workflow('neighbour').step('work', () => {
  begin();
  return new Promise((resolve) => areTogether || setImmediate(resolve));
});

const engine = await openEngine({ path, workflows: [fatal, neighbour], maxRecoveries: 3 });
const ids = await Promise.all([fatal, neighbour].map((flow) => engine.dispatch(flow, {}, { id: flow.name })));
await Promise.allSettled(ids.map((id) => engine.result(id)));
await engine.close();
