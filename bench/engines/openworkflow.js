import assert from 'node:assert/strict';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { OpenWorkflow } from 'openworkflow';
import { BackendSqlite } from 'openworkflow/sqlite';
import {
  AGENT_CALLS,
  dependencyHandler,
  digest,
  increment,
  modelCall,
  total,
  waiterHandler,
} from '../harness/handlers.js';
import { range } from '../harness/measure.js';
import { versionAt } from '../harness/versions.js';

export const about = {
  title: 'OpenWorkflow on SQLite',
  role: 'peer',
  counts: { A: 1000, C: 20, D: 20 },
  only: ['A', 'B', 'C', 'D', 'F'],
};

const FULL_SYNC = 2;
// `result()` polls once a second, so the backend is asked directly. The worker's own polling, which backs
// off from 100 ms to 1 s, has no setting; `tickMs` replaces it with `tick()`, a method meant for tests.
const SETTINGS = {
  A: { concurrency: 100, resultPollMs: 5 },
  B: { concurrency: 100, resultPollMs: 5 },
  C: { concurrency: 2, resultPollMs: 1 },
  D: { concurrency: 2, resultPollMs: 1 },
  F: { concurrency: 200, resultPollMs: 5 },
};

export const alternatives = {
  A: [{ concurrency: 20 }, { concurrency: 500 }, { tickMs: 1 }],
  B: [{ concurrency: 20 }, { concurrency: 500 }, { tickMs: 1 }],
  C: [{ concurrency: 10 }, { tickMs: 1 }],
  D: [{ concurrency: 10 }, { tickMs: 1 }],
};

export function check() {
  if (!isBuiltin('node:sqlite')) throw new Error(`Node ${process.version} has no node:sqlite. Use Node 24.`);
}

function defineWorkflows(client) {
  const define = (name, body) => client.defineWorkflow({ name }, body);
  const run = (step, name, handler, input) => step.run({ name }, () => handler(input));
  const oneStep = define('one-step', ({ step, input }) => run(step, 'one', increment, input));
  const dependency = define('dependency', ({ step, input }) => run(step, 'last', dependencyHandler, input));
  return {
    threeSteps: define('three-steps', async ({ step, input }) => {
      let state = input;
      for (const name of ['one', 'two', 'three']) state = await run(step, name, increment, state);
      return state;
    }),
    parent: define('parent', async ({ step, input }) => {
      const start = (value) => step.runWorkflow(oneStep.workflow.spec, { value }, { name: `child-${value}` });
      // No step of its own, because a run may have only 1,000.
      return total(await Promise.all(range(input.count).map(start)));
    }),
    agent: define('agent', async ({ step }) => {
      const replies = [];
      for (let turn = 0; turn < AGENT_CALLS; turn++)
        replies.push(await run(step, `model-${turn}`, modelCall, turn));
      return digest(replies);
    }),
    waiter: define('waiter', async ({ step, input }) =>
      run(step, 'next', waiterHandler, await step.runWorkflow(dependency.workflow.spec, input)),
    ),
  };
}

export async function open({ directory, workload, tuning }) {
  const settings = { ...SETTINGS[workload], ...tuning };
  const backend = BackendSqlite.connect(join(directory, 'workflows.db'));
  const pragma = (name) => backend.db.prepare(`PRAGMA ${name}`).get();
  assert.equal(pragma('synchronous').synchronous, FULL_SYNC);
  const client = new OpenWorkflow({ backend });
  const { threeSteps, parent, waiter, agent } = defineWorkflows(client);
  const worker = client.newWorker({ concurrency: settings.concurrency });
  const ticker = settings.tickMs ? setInterval(() => worker.tick(), settings.tickMs) : await worker.start();

  async function outputOf({ workflowRun }) {
    for (;;) {
      const { status, output, error } = await backend.getWorkflowRun({ workflowRunId: workflowRun.id });
      if (status === 'completed') return output;
      assert.notEqual(status, 'failed', error?.message);
      await setTimeout(settings.resultPollMs);
    }
  }

  return {
    versions: {
      openworkflow: versionAt('bench/node_modules/openworkflow'),
      sqlite: process.versions.sqlite,
    },
    settings: { ...settings, ...pragma('journal_mode'), synchronous: 'FULL' },
    async runMany(count) {
      const handles = await Promise.all(range(count).map((value) => threeSteps.run({ value })));
      for (const handle of handles) await outputOf(handle);
      return (index) => outputOf(handles[index]);
    },
    fanOut: async (count) => outputOf(await parent.run({ count })),
    handOff: async (input) => outputOf(await waiter.run(input)),
    runOne: async (input) => outputOf(await threeSteps.run(input)),
    async runAgents(count) {
      const outputs = [];
      for (const handle of await Promise.all(range(count).map(() => agent.run({}))))
        outputs.push(await outputOf(handle));
      return outputs;
    },
    async close() {
      clearInterval(ticker);
      await worker.stop();
      await backend.stop();
    },
  };
}
