// Orders of messages that a server cannot be made to produce on demand.
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { readDefinition } from '../../src/client/arguments.js';
import { DEFAULT_LIMITS } from '../../src/contract/limits.js';
import { systemEnvironment } from '../../src/engine/environment.js';
import { newLedger } from '../../src/restate/ledger.js';
import { Shards } from '../../src/restate/shards.js';
import { Turn } from '../../src/restate/turn.js';
import { Registry } from '../../src/rules/registry.js';
import { EMPTY_LAYER } from '../../src/state/layers.js';
import { Store } from '../../src/store/store.js';

async function started(flow, values = {}, { id = 'run', clock = { now: 1000 }, start = {} } = {}) {
  const shards = new Shards(id);
  const environment = Object.assign(systemEnvironment(), { now: () => clock.now });
  let ledger = newLedger();
  let registry: Registry;
  const deploy = (...flows) => {
    registry = new Registry(DEFAULT_LIMITS, undefined, () => {});
    registry.replace(flows.map((one) => readDefinition(one, 'test')));
  };
  const take = async (message) => {
    const setup = { name: 'test', concurrency: 10, registry, environment };
    const outcome = await new Turn(id, setup, shards, ledger, false).take(message);
    shards.apply(outcome.writes);
    ledger = outcome.ledger;
    return outcome.effects;
  };
  deploy(flow);
  const input = { values, sizeBytes: 100 };
  const origin = { workflow: 'flow', version: 1, parentId: 'parent', literals: new Map(), depth: 0 };
  const first = await take({ type: 'start', ...origin, inherited: EMPTY_LAYER, input, ...start });
  return { first, take, deploy, record: () => new Store(shards).runs.require(id) };
}

const undoable = workflow('flow').step('charge', () => {}, { compensate() {} });

test('a cancel settles a handler that was interrupted during a pause', async () => {
  const { first, take } = await started(undoable);
  await take({ type: 'pause', id: 'run' });
  await take({ type: 'ended', token: first.tasks[0].token, ending: undefined });
  expect((await take({ type: 'cancel', id: 'run' })).tasks).toMatchObject([
    { step: 'charge', isAborted: true },
  ]);
});

test('a child whose worker lacks its code is blocked, and starts when the code comes', async () => {
  const { take, deploy, record } = await started(
    workflow('other'),
    {},
    {
      start: { deadlineMs: 500, firstStep: { kind: 'step', name: 'charge' } },
    },
  );
  expect(record()).toMatchObject({ status: 'blocked', context: { deadlineAt: 1500 } });
  deploy(undoable);
  expect((await take({ type: 'continue' })).tasks).toMatchObject([{ step: 'charge' }]);
  expect(record()).toMatchObject({ status: 'running', context: { deadlineAt: 1500 } });
});

test('items that a deploy makes room for start once', async () => {
  const flow = (concurrency) => workflow('flow').forEach('xs', (x) => x, { concurrency });
  const { take, deploy } = await started(flow(1), { xs: [0, 1, 2] });
  deploy(flow(2));
  expect((await take({ type: 'continue' })).tasks).toMatchObject([{ role: 1 }]);
  expect(await take({ type: 'continue' })).toMatchObject({ tasks: [], aborts: [] });
});

test('a completion in time counts, though its news comes between the timeout and its wake', async () => {
  const clock = { now: 1000 };
  const other = await started(workflow('flow').waitForSignal('go'), {}, { id: 'other', clock });
  const flow = workflow('flow').waitForWorkflow('id', { timeout: 500 });
  const waiter = await started(flow, { id: 'other' }, { clock });
  await waiter.take((await other.take(waiter.first.messages[0].message)).messages[0].message);
  clock.now = 1400;
  const { messages } = await other.take({ type: 'signal', id: 'other', name: 'go' });
  clock.now = 1600;
  await waiter.take(messages[0].message);
  expect(waiter.record().status).toBe('completed');
});
