import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { simulate } from '../support/simulation.js';

const MEMBERS = ['attempt', 'emit', 'id', 'idempotencyKey', 'signal', 'step'];

const USES = {
  'as it is': (given) => given,
  spread: (given) => ({ ...given }),
  frozen: (given) => Object.freeze(given),
  extended: (given) => Object.assign(given, { tenant: 'a' }),
  inherited: (given) => Object.create(given),
  proxied: (given) => new Proxy(given, {}),
};

/** What a declared step's handler, a script and its call's handler were given. */
async function given() {
  const seen = { contexts: [], run: undefined };
  const flow = workflow('flow')
    .step('first', (_, context) => void seen.contexts.push(context))
    .script('second', async (_, run) => {
      seen.run = run;
      await run.step('call', (context) => void seen.contexts.push(context));
    });
  const { engine } = await simulate();
  await engine.result(await engine.dispatch(flow, {}, { id: 'job' }));
  expect(seen.contexts).toHaveLength(2);
  return seen;
}

test.each(Object.entries(USES))('a context and a run keep their members when %s', async (_, use) => {
  const { contexts, run } = await given();
  for (const context of contexts) {
    const used = use(context);
    expect(used.signal).toBeInstanceOf(AbortSignal);
    expect(used.signal).toBe(context.signal);
    expect(used.idempotencyKey).toMatch(/^[\da-f]{32}/);
    expect([used.id, used.attempt, used.idempotencyKey]).toEqual(['job', 1, context.idempotencyKey]);
  }
  expect(use(run).signal).toBeInstanceOf(AbortSignal);
  expect(use(run).signal).toBe(run.signal);
});

test('a context lists and logs all its members, and a run no more than its own', async () => {
  const { contexts, run } = await given();
  for (const context of contexts) {
    for (const member of MEMBERS) expect(inspect(context)).toContain(`${member}: `);
    expect(Object.keys(context).sort()).toEqual(MEMBERS);
  }
  expect(Object.getOwnPropertySymbols({ ...run })).toEqual([]);
});
