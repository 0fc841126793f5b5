import { get } from 'node:http';
import { expect, test, vi } from 'vitest';
import { testConnection } from '../connect/support.js';
import { describeInBrowser } from '../support/browser.js';
import { tempDirectory } from '../support/stores.js';
import { addressOf, launch } from './launch.js';

const PATIENCE = { timeout: 60_000 };
const CLOSING = 'That is all that this scripted agent has to say about it.';
const ORIGINS = `Origins of tea: Three made-up articles match "Origins of tea". ${CLOSING}`;
const HISTORY = `History of tea: Three made-up articles match "History of tea". ${ORIGINS} ${CLOSING}`;
const MARKET = `Market of tea: The made-up study "Market of tea" says that sales are growing. ${CLOSING}`;

async function serve(store: string, port = '0') {
  const program = launch('research-service/main.ts', store, [], port);
  const address = await addressOf(program);
  const call = async (method: string, path: string, body?: unknown) => {
    const response = await fetch(address + path, { method, body: JSON.stringify(body) });
    return { status: response.status, body: await response.json() };
  };
  const questions = async () => (await call('GET', '/runs/r/questions')).body;
  const kill = async () => {
    program.child.kill('SIGKILL');
    return (await program.ended).output;
  };
  return { program, address, call, questions, kill };
}

/** Keeps what a browser would, from one connection to the next. */
class Reader {
  resets = 0;
  ending: unknown;
  #cursor: string | undefined;
  readonly #passages = new Map<string, { speaker: string; text: string }>();

  said(speaker: string): string[] {
    return [...this.#passages.values()].filter((one) => one.speaker === speaker).map(({ text }) => text);
  }

  get all() {
    const speakers = [...this.#passages.values()].map(({ speaker }) => speaker);
    return Object.fromEntries(speakers.map((speaker) => [speaker, this.said(speaker)]));
  }

  /** Reads until it has had enough, or the stream ends. */
  async read(address: string, hasEnough = () => false): Promise<void> {
    const headers = this.#cursor ? { 'last-event-id': this.#cursor } : {};
    const response = await fetch(`${address}/runs/r/events`, { headers });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    let rest = '';
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const messages = (rest + text).split('\n\n');
      rest = messages.pop();
      for (const message of messages) this.#take(message);
      if (hasEnough()) return;
    }
  }

  #take(message: string): void {
    const [, field, value, json] = /^(id|event): (.*)\ndata: (.*)$/.exec(message);
    const event = JSON.parse(json);
    if (field === 'event') {
      this.ending = event;
      return;
    }
    this.#cursor = value;
    if (event.type === 'reset') {
      this.resets++;
      this.#passages.delete(event.source);
      return;
    }
    const { speaker, text } = event.data;
    this.#passages.set(event.source, {
      speaker,
      text: (this.#passages.get(event.source)?.text ?? '') + text,
    });
  }
}

const modelCalls = (output: string) =>
  Array.from(output.matchAll(/^Scripted model: (.*)/gm), ([, call]) => call);

test('killed at a gate and twice in mid-stream, it repeats no saved model call, and a reader ends with the right text', async () => {
  const store = tempDirectory();
  const reader = new Reader();

  const first = await serve(store);
  expect(first.program.output).toContain('Model: scripted');
  await first.call('PUT', '/runs/r', { tenant: 'acme', topic: 'tea' });
  await reader.read(first.address, () => reader.said('History of tea')[1] === HISTORY);
  const asked = await first.questions();
  expect(asked).toMatchObject([{ prompt: 'Buy "Market of tea" for $40?' }]);
  const [{ id, gateId }] = asked;
  // The last word is saved a moment before the reply that it ends.
  const connection = await testConnection(store);
  await vi.waitFor(
    async () => expect((await connection.status('r')).waitDetails.matched).toHaveLength(1),
    PATIENCE,
  );
  await connection.close();
  expect(modelCalls(await first.kill()).sort()).toEqual([
    'planner, turn 1, "tea"',
    'researcher, turn 1, "History of tea"',
    'researcher, turn 1, "Market of tea"',
    'researcher, turn 1, "Origins of tea"',
    'researcher, turn 1, "Patents of tea"',
    'researcher, turn 2, "History of tea"',
    'researcher, turn 2, "Origins of tea"',
  ]);

  const second = await serve(store);
  expect(await second.questions()).toEqual(asked);
  const answer = () => second.call('PUT', `/runs/${id}/answer`, { gateId, isApproved: true });
  expect([(await answer()).status, (await answer()).status]).toEqual([200, 409]);
  await reader.read(second.address, () => reader.said('Market of tea').length === 2);
  const afterApproval = await second.kill();
  expect(modelCalls(afterApproval)).toEqual(['researcher, turn 2, "Market of tea"']);
  expect(afterApproval.match(/^Bought/gm)).toHaveLength(1);

  const third = await serve(store);
  await reader.read(third.address, () => reader.said('Report').length === 1);
  const afterReplay = await third.kill();
  const editor = `editor, turn 1, ${JSON.stringify(HISTORY)}`;
  expect(modelCalls(afterReplay)).toEqual(['researcher, turn 2, "Market of tea"', editor]);
  expect(afterReplay).not.toContain('Bought');

  const last = await serve(store);
  await reader.read(last.address);
  const latecomer = new Reader();
  await latecomer.read(last.address);
  expect(modelCalls(await last.kill())).toEqual([editor]);
  expect(reader).toMatchObject({ resets: 2, ending: { status: 'completed' } });
  expect(reader.all).toEqual({
    Plan: ['History of tea\nMarket of tea\nPatents of tea'],
    'History of tea': ['I will search, and ask a specialist meanwhile.', HISTORY],
    'Origins of tea': ['I will search.', ORIGINS],
    'Market of tea': ['The figures are in a paid study.', MARKET],
    'Patents of tea': ['I will search.'],
    Report: [`This is a scripted report, and no model wrote it.\n${HISTORY}\n${MARKET}`],
  });
  expect(latecomer.all).toEqual(reader.all);
});

test('the service answers bad requests, and goes on', async () => {
  const { call, address } = await serve(tempDirectory());
  const statusOf = async (...request: Parameters<typeof call>) => (await call(...request)).status;
  expect(address).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await fetch(`${address}/runs/r`, { method: 'PUT', body: '{' })).status).toBe(400);
  for (const body of [null, { topic: 'tea' }, { tenant: 'a', topic: ' ' }, { topic: 'x'.repeat(5000) }])
    expect(await statusOf('PUT', '/runs/r', body)).toBe(400);
  expect(await statusOf('GET', '/runs/%/events')).toBe(400);
  expect(await statusOf('GET', '/runs/r/events')).toBe(404);
  expect(await statusOf('POST', '/runs/r', {})).toBe(404);
  const misnamed = await new Promise((resolve) =>
    get(address, { headers: { host: 'other.invalid' } }, (response) => resolve(response.resume().statusCode)),
  );
  expect(misnamed).toBe(403);

  expect(await statusOf('PUT', '/runs/r', { tenant: 'a', topic: 'tea' })).toBe(202);
  expect(await statusOf('PUT', '/runs/r/answer', { isApproved: true })).toBe(400);
  expect(await statusOf('PUT', '/runs/r/answer', { gateId: 'stale', isApproved: true })).toBe(409);
  expect((await fetch(`${address}/runs/r/events`, { headers: { 'last-event-id': '!' } })).status).toBe(400);
});

describeInBrowser('the page of the research service', (newPage) => {
  test('shows markup as text, takes a refusal, and carries on after a kill', async () => {
    const store = tempDirectory();
    const first = await serve(store);
    const page = await newPage();
    await page.goto(first.address);
    await page.getByText('Scripted model').waitFor();
    await page.getByLabel('Topic').fill('<b>tea</b>');
    await page.getByRole('button', { name: 'Start' }).click();
    await page.getByText('Buy "Market of <b>tea</b>" for $40?').waitFor();
    expect(await page.locator('b').count()).toBe(0);
    await page.getByRole('button', { name: 'Reject' }).click();
    await page.getByText('This is a scripted').waitFor();
    await first.kill();

    await serve(store, new URL(first.address).port);
    await page.getByText('The run is completed.').waitFor();
    const report = [
      'This is a scripted report, and no model wrote it.',
      HISTORY,
      `Market of tea: The purchase was not approved. ${CLOSING}`,
    ];
    expect(await page.locator('main p').last().textContent()).toBe(
      report.join('\n').replaceAll('of tea', 'of <b>tea</b>'),
    );
    expect(await page.locator('b').count()).toBe(0);
  });
});
