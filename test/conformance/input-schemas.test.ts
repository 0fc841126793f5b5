import * as v from 'valibot';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { z } from 'zod';
import { codeOf, failure, rejection } from '../support/until.js';
import { conformance } from './suite.js';

const zod = z.object({ cents: z.string().transform(Number), currency: z.string().default('EUR') });
const valibot = v.object({
  cents: v.pipe(v.string(), v.transform(Number)),
  currency: v.optional(v.string(), 'EUR'),
});
const order = (input) => workflow('order', { input });

conformance('input schemas', (open) => {
  test.each([
    ['zod', zod],
    ['valibot', valibot],
    ['async zod', zod.refine(async () => true)],
  ])('%s refuses a bad input by its key, and the run starts from its output', async (_, schema) => {
    const flow = order(schema);
    const { client, run } = await open(flow);
    expect(await rejection(client.dispatch('order', { cents: 5 }, { id: 'a' }))).toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('cents'),
    });
    expect(await codeOf(client.dispatch(flow))).toBe('invalid_input');
    expect((await client.list()).runs).toEqual([]);
    expect(await run(flow, { cents: '5', unknown: 1 })).toEqual({ cents: 5, currency: 'EUR' });
  });

  test('an output that cannot be stored, or a schema that throws, refuses only that call', async () => {
    const flow = order(z.object({ link: z.string().transform((text) => new URL(text).searchParams) }));
    const { client } = await open(flow);
    expect(await codeOf(client.dispatch(flow, { link: 'a:b' }))).toBe('invalid_value');
    expect(await codeOf(client.dispatch(flow, { link: 'no link' }))).toBe('invalid_input');
    expect((await client.list()).runs).toEqual([]);
  });

  test('an input mutated while an async schema checks it is not what the run sees', async () => {
    const flow = order(z.object({ tags: z.any() }).refine(async () => true));
    const { client } = await open(flow);
    const input = { tags: ['a'] };
    const dispatched = client.dispatch(flow, input);
    input.tags.push('mutated');
    expect(await client.result(await dispatched)).toEqual({ tags: ['a'] });
  });

  test("a child's input is checked by the parent's step, and none start if one is bad", async () => {
    const parent = workflow('parent').startAgents('xs', order(zod)).waitForAgents();
    const { client, run } = await open(parent);
    const id = await client.dispatch(parent, { xs: [{ cents: '1' }, { cents: 2 }] });
    expect((await failure(client, id)).code).toBe('invalid_input');
    expect((await client.list()).runs).toHaveLength(1);
    const { agentResults } = await run(parent, { xs: [{ cents: '1' }], currency: 'CHF' });
    expect(Object.values(agentResults)).toMatchObject([{ cents: 1, currency: 'CHF' }]);
  });

  test('runWorkflow checks its child too, and needs a synchronous schema', async () => {
    const parent = workflow('parent').runWorkflow(order(valibot), { resultKey: 'got' });
    const slow = workflow('slow', { input: zod.refine(async () => true) });
    const impatient = workflow('impatient').runWorkflow(slow);
    const { run } = await open(parent, impatient);
    expect((await run(parent, { cents: '1' })).got).toEqual({ cents: 1, currency: 'EUR' });
    expect(await codeOf(run(parent, { cents: 1 }))).toBe('invalid_input');
    expect(await rejection(run(impatient, { cents: '1' }))).toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/sync/),
    });
  });
});
