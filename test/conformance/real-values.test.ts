import { expect, test } from 'vitest';
import { RetryAfterError, workflow } from 'waitstate';
import { failure, listening, rejection } from '../support/until.js';
import { conformance } from './suite.js';

const binary = () => ({
  url: new URL('https://example.com/a?b=ü'),
  buffer: new Uint8Array([1, 2, 3]).buffer,
  embedding: new Float32Array([0.5, -0, Number.NaN, 4]).subarray(1),
  nested: new Map([
    [
      'all',
      [Int8Array, Uint8ClampedArray, Uint16Array, Int32Array, Float64Array].map((Type) => Type.of(1, 2)),
    ],
  ]),
  big: BigInt64Array.of(-1n),
});

const throwing = (thrown: unknown) =>
  workflow('throwing', { maxAttempts: 1 }).step('call', () => Promise.reject(thrown));

conformance('real values and errors', (open) => {
  test('URLs, buffers and typed arrays come back as they went in, also after a restart', async () => {
    const flow = workflow('binary')
      .waitForInput()
      .step('read', (state) => ({
        seen: [state.url.host, state.embedding[2], state.input.big[0]],
        ...binary(),
      }));
    const { client } = await open(flow);
    const id = await client.dispatch(flow, binary());
    await listening(client, id);
    await client.restart();
    await client.submitInput(id, binary());
    expect(await client.result(id)).toStrictEqual({
      ...binary(),
      input: binary(),
      seen: ['example.com', 4, -1n],
    });
  });

  test('merged signal data replaces no private key, unless a schema has vouched for it', async () => {
    const schema = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };
    const show = ({ _limit, _id }) => ({ limit: _limit, id: _id });
    const flows = [undefined, schema].map((one, index) =>
      workflow(`guarded${index}`).waitForSignal('go', { schema: one }).step('show', show),
    );
    const { client } = await open(...flows);
    const results = [];
    for (const flow of flows) {
      const id = await client.dispatch(flow, { _limit: 5 });
      await client.signal(id, 'go', { _limit: 999, _id: 'new', note: 'hi' });
      results.push(await client.result(id));
    }
    expect(results).toEqual([5, 999].map((limit) => ({ limit, id: 'new', note: 'hi' })));
  });

  test('an error keeps its plain fields, and nothing that may hold a secret', async () => {
    const issue = {
      path: ['email', 0],
      message: 'Required',
      request: 'secret',
      input: { password: 'secret' },
    };
    const cause = new AggregateError(
      [Object.assign(new Error('Refused'), { port: 443 }), issue],
      'All failed',
    );
    const plain = { code: 'rate_limited', status: 429, requestId: 'r1', isRetryable: false, tags: ['a'] };
    const risky = { headers: 'secret', rawHeaders: ['secret'], config: { key: 'secret' }, apiKey: 'secret' };
    const flow = throwing(Object.assign(new Error('Too many', { cause }), plain, risky));
    const { client } = await open(flow);
    const id = await client.dispatch(flow);
    const error = await failure(client, id);
    expect([error.code, error.fields]).toEqual(['step_failed', plain]);
    expect(error.cause.fields).toEqual({
      errors: [
        { message: 'Refused', port: 443 },
        { path: ['email', 0], message: 'Required' },
      ],
    });
    expect(await rejection(client.result(id))).toMatchObject({
      code: 'step_failed',
      fields: plain,
      cause: plain,
    });
  });

  test('a subclass of RetryAfterError keeps the fields that it adds', async () => {
    class RateLimited extends RetryAfterError {
      code = 'rate';
      status = 429;
    }
    const flow = throwing(new RateLimited('Too many', 1));
    const { client } = await open(flow);
    expect((await failure(client, await client.dispatch(flow))).fields).toEqual({
      code: 'rate',
      status: 429,
    });
  });

  test('those fields are bounded in size', async () => {
    const fields = Array.from({ length: 1000 }, (_, index) => [
      `field${index}`,
      Array(1000).fill('x'.repeat(5000)),
    ]);
    const flow = throwing(Object.assign(new Error('Huge'), Object.fromEntries(fields)));
    const { client } = await open(flow);
    const { length } = JSON.stringify((await failure(client, await client.dispatch(flow))).fields);
    expect(length).toBeGreaterThan(1000);
    expect(length).toBeLessThan(12_000);
  });

  test('a chain of waits that nests too deeply is told why, and either remedy works', async () => {
    const link = (name: string, options: object) =>
      workflow(name, { limits: { maxDepth: 4 } })
        .waitForWorkflow('on', options)
        .step('count', (state) => ({ n: (state.before ?? state._before).n + 1 }));
    const root = workflow('root');
    const nesting = link('nesting', { resultKey: 'before' });
    const mended = [
      link('private', { resultKey: '_before' }),
      link('selecting', { resultKey: 'before', select: ({ n }) => ({ n }) }),
    ];
    const { client } = await open(root, nesting, ...mended);
    async function chainOf(flow) {
      let on = await client.dispatch(root, { n: 0 });
      for (let count = 0; count < 6; count++) on = await client.dispatch(flow, { on });
      return on;
    }
    const { rootCause } = await failure(client, await chainOf(nesting));
    expect(rootCause.message).toMatch(/maxDepth \(4\).*results of its own waits.*"_before".*"select"/);
    for (const flow of mended) expect(await client.result(await chainOf(flow))).toMatchObject({ n: 6 });
  });

  test('select stores only its part of each result, and limits apply to that', async () => {
    const agent = workflow('agent').step('write', ({ item }) => ({ draft: 'x'.repeat(5000), score: item }));
    const select = ({ score }) => score;
    const flow = workflow('team', { limits: { maxStateBytes: 2000 } })
      .startWorkflows('items', agent, { resultKey: '_ids' })
      .waitForWorkflows('_ids', { resultKey: 'scores', select })
      .waitForWorkflows('_ids', { resultKey: 'settled', mode: 'settled', select })
      .runWorkflow(agent, { input: () => ({ item: 9 }), select: ({ score }) => ({ last: score }) });
    const { run } = await open(flow);
    const { scores, settled, last, draft } = await run(flow, { items: [1, 2] });
    expect([Object.values(scores), Object.values(settled)[0], last, draft]).toEqual([
      [1, 2],
      { status: 'completed', state: 1 },
      9,
      undefined,
    ]);
  });

  test.each([
    ['throws', () => JSON.parse('{'), 'step_failed'],
    ['is async', async () => ({}), 'invalid_state'],
    ['gives nothing to merge', () => 5, 'invalid_state'],
    ['gives what state cannot hold', () => ({ call() {} }), 'invalid_value'],
  ])('a select that %s fails its run', async (_, select, code) => {
    const flow = workflow('parent').runWorkflow(workflow('child'), { select });
    const { client } = await open(flow);
    expect((await failure(client, await client.dispatch(flow))).code).toBe(code);
  });
});
