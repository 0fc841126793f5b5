import { APICallError, generateText } from 'ai';
import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { durableModel } from '../../examples/research-service/durable-model.js';
import { model } from '../../examples/research-service/model.js';
import { open } from '../testing/support.js';

const finish = { type: 'finish', finishReason: 'stop', usage: {} };
const replyOf = (...parts) => ({ stream: ReadableStream.from(parts) });
const refusal = (statusCode: number, responseHeaders = {}) =>
  new APICallError({
    message: `HTTP ${statusCode}`,
    url: '',
    requestBodyValues: {},
    statusCode,
    responseHeaders,
  });

const ask = workflow<{ tenant: string }>('ask').script('ask', async ({ tenant }, run) => {
  const { content } = await generateText({ model: durableModel(run, tenant, 'Test'), prompt: tenant });
  return { content };
});

async function setUp() {
  const provider = vi.spyOn(model, 'doStream').mockReset();
  provider.mockImplementation(async () => replyOf(finish));
  const queues = { model: { concurrency: 1, rateLimit: { limit: 1, per: '1s' } } };
  return { provider, ...(await open({ queues })) };
}

test("a provider's reasoning and metadata are kept, and only its text is emitted", async () => {
  const { engine, provider } = await setUp();
  const providerMetadata = { some: { signature: 's' } };
  provider.mockResolvedValueOnce(
    replyOf(
      { type: 'reasoning-delta', id: '0', delta: 'Hm.' },
      { type: 'reasoning-end', id: '0', providerMetadata },
      { type: 'text-delta', id: '0', delta: 'Ye' },
      { type: 'text-delta', id: '0', delta: 's.' },
      finish,
    ),
  );
  const id = await engine.dispatch(ask, { tenant: 'a' });
  expect((await engine.result(id)).content).toEqual([
    { type: 'reasoning', text: 'Hm.', providerMetadata },
    { type: 'text', text: 'Yes.' },
  ]);
  const emitted = [];
  for await (const { data } of engine.stream(id)) emitted.push(data.text);
  expect(emitted).toEqual(['Ye', 's.']);
});

test('the engine retries when the provider says, or a reply breaks off, and not after a refusal', async () => {
  const { engine, provider } = await setUp();
  provider
    .mockRejectedValueOnce(refusal(429, { 'retry-after': '30' }))
    .mockResolvedValueOnce(replyOf({ type: 'text-delta', id: '0', delta: 'Ha' }))
    .mockRejectedValueOnce(new Error('A gateway wraps it.', { cause: refusal(401) }));
  const id = await engine.dispatch(ask, { tenant: 'a' });
  await engine.advance('29s');
  expect(provider).toHaveBeenCalledTimes(1);
  await engine.advance('1h');
  expect(provider).toHaveBeenCalledTimes(3);
  expect((await engine.status(id)).error).toMatchObject({ call: 'model', message: 'HTTP 401' });
});

test('tenants take turns under one rate limit', async () => {
  const { engine, provider } = await setUp();
  const asked = () => provider.mock.calls.map(([{ prompt }]) => prompt[0].content[0].text);
  await engine.pauseQueue('model');
  for (const tenant of ['big', 'big', 'big', 'small']) await engine.dispatch(ask, { tenant });
  await engine.runUntilIdle();
  await engine.resumeQueue('model');
  await engine.advance('1500ms');
  expect(asked()).toEqual(['big', 'small']);
});
