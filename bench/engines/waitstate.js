import { setTimeout } from 'node:timers/promises';
import {
  AGENT_CALLS,
  aboveParents,
  dependencyHandler,
  digest,
  modelCall,
  stateOf,
  waiterHandler,
} from '../harness/handlers.js';
import { concurrently, events, range } from '../harness/measure.js';
import { commit, openAdapted, openEngine, workflow } from '../harness/product.js';
import { versionAt } from '../harness/versions.js';
import { parent, threeStepsWith } from '../harness/workflows.js';

export const about = { title: 'Waitstate', role: 'product', counts: { A: 30_000, C: 100, D: 200 } };

const dependency = workflow('dependency').step('last', dependencyHandler);
const waiter = workflow('waiter')
  .waitForWorkflow('after', { resultKey: 'output' })
  .step('next', ({ output }) => waiterHandler(output));

const node = workflow('node')
  .waitForWorkflows('parents', { resultKey: '_outputs', ifMissing: 'wait' })
  .step('add', ({ _outputs }) => aboveParents(Object.values(_outputs)));

const agent = workflow('agent').script('think', async (_, run) => {
  const replies = [];
  for (let turn = 0; turn < AGENT_CALLS; turn++) replies.push(await run.step('model', () => modelCall(turn)));
  return digest(replies);
});

function slowDown(database, delayMs) {
  const commit = database.commit.bind(database);
  database.commit = async (writes) => {
    await commit(writes);
    await setTimeout(delayMs);
  };
}

export async function open({ directory, durability = 'step', commitDelayMs, stateBytes, deadline }) {
  const threeSteps = threeStepsWith({ deadline });
  const options = { path: directory, durability, workflows: [threeSteps, parent, dependency, waiter, node] };
  const engine = await (commitDelayMs
    ? openAdapted(options, (database) => slowDown(database, commitDelayMs))
    : openEngine(options));
  const state = stateBytes && stateOf(stateBytes);

  const run = async (definition, input) => engine.result(await engine.dispatch(definition, input));
  return {
    versions: { waitstate: commit ?? versionAt('.'), lmdb: versionAt('node_modules/lmdb') },
    settings: { durability, others: 'defaults', dispatchers: 1000 },
    // Callers wait for the dispatch alone, so only the engine can keep its backlog from growing.
    async runMany(count) {
      const ids = new Array(count);
      const completed = events(engine, 'completed', count);
      await concurrently(count, async (value) => {
        ids[value] = await engine.dispatch(threeSteps, { value, ...state });
      });
      await completed;
      return (index) => engine.result(ids[index]);
    },
    fanOut: (count) => run(parent, { items: range(count) }),
    handOff: async (input) => run(waiter, { after: await engine.dispatch(dependency, input) }),
    runOne: (input) => run(threeSteps, input),
    async runGraph(nodes) {
      const completed = events(engine, 'completed', nodes.length);
      const start = ({ id, parents }) => engine.dispatch(node, { parents }, { id });
      await Promise.all([concurrently(nodes.length, (index) => start(nodes[index])), completed]);
      return (id) => engine.result(id);
    },
    runAgents: (count) => Promise.all(range(count).map(() => run(agent, {}))),
    close: () => engine.close(),
  };
}
