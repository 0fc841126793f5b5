import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { eventually, failure, listening, until } from '../support/until.js';
import { cliSite } from './support.js';

const held = workflow('held').waitForSignal('go');

const busy = workflow('busy').script('think', async (_, run) => {
  await run.step('model', () => 'plan');
  void run.delay('patience', '1 day');
  const [first, second, form] = await Promise.all([
    run.waitForApproval('spend', { prompt: 'Pay\n\u001b[31mnow?' }),
    run.waitForApproval('spend', { prompt: { dollars: 40 }, timeout: '1h' }),
    run.waitForInput('form'),
    run.waitForSignal('paid'),
  ]);
  return { first, second, form };
});

const waitLines = (out: string) =>
  out
    .slice(out.indexOf('\nWait ') + 1, out.indexOf('\n\nState'))
    .replace(/\d{4}-\S+Z/g, 'TIME')
    .split('\n')
    .map((line) => line.replace(/(?<=\S) {2,}/, ': '));

test("status shows each of a script's open waits, and a gate id picks one", async () => {
  const { engine, cli } = await cliSite(busy);
  const id = await engine.dispatch(busy);
  await until(engine, id, 'sleeping');
  const [, first, second, form] = (await engine.status(id)).waits.map(({ gateId }) => gateId);
  expect(waitLines((await cli('status', id)).out)).toEqual([
    'Wait: call "patience", delay',
    '  wakes: TIME',
    'Wait: call "spend", approval',
    '  prompt: Pay\\n\\u001b[31mnow?',
    `  gate id: ${first}`,
    'Wait: call "spend", approval',
    '  prompt: { "dollars": 40 }',
    `  gate id: ${second}`,
    '  times out: TIME',
    'Wait: call "form", input',
    `  gate id: ${form}`,
    'Wait: call "paid", signal, mode all',
    '  remaining: paid',
  ]);

  const ambiguous = await cli('approve', id, '--step', 'spend');
  expect(ambiguous.code).not.toBe(0);
  expect(ambiguous.err).toContain('--gate-id');
  expect(await cli('approve', id, '--gate-id', second, '--data', '2')).toMatchObject({ code: 0 });
  expect((await cli('reject', id, '--gate-id', second)).err).toContain('not_waiting');
  await cli('approve', id, '--data', '1');
  await cli('submit', id, '--gate-id', form, '--data', '3');
  await cli('signal', id, 'paid');
  expect(await engine.result(id)).toEqual({ first: 1, second: 2, form: 3 });

  const { out } = await cli('timeline', id);
  expect(out).toMatch(/stepCompleted +think +call "model"/);
  expect(out).toMatch(/answered +think +call "form", submitInput/);
});

test("status shows a declared gate's prompt and id", async () => {
  const review = workflow<{ draft: number }>('review').waitForDecision({
    prompt: ({ draft }) => `Draft ${draft}?`,
  });
  const { engine, cli } = await cliSite(review);
  const id = await engine.dispatch(review, { draft: 2 });
  await listening(engine, id);
  const { gateId } = await engine.status(id);
  expect(waitLines((await cli('status', id)).out)).toEqual([
    'Wait: decision',
    '  prompt: Draft 2?',
    `  gate id: ${gateId}`,
  ]);
  expect((await cli('approve', id, '--gate-id', 'stale')).err).toContain('not_waiting');
  expect(await cli('approve', id, '--gate-id', gateId)).toMatchObject({ code: 0 });
});

test('status cuts a long list of waits short, and names the call that failed', async () => {
  const wide = workflow('wide').script('think', async (_, run) => {
    await Promise.any(Array.from({ length: 23 }, (_, index) => run.waitForApproval(`gate ${index}`)));
    await run.step('charge', () => Promise.reject(new NonRetryableError('Declined.')));
  });
  const { engine, cli } = await cliSite(wide);
  const id = await engine.dispatch(wide);
  await listening(engine, id);
  expect(waitLines((await cli('status', id)).out).at(-1)).toBe('Wait: … 3 more calls: see --json.');
  await engine.approve(id, undefined, { step: 'gate 22' });
  await failure(engine, id);
  expect((await cli('status', id)).out).toMatch(/^Failed call +charge$/m);
});

test('the advice names each call that needs a person, though an older one is a delay', async () => {
  const { engine, cli, json } = await cliSite(busy);
  const id = await engine.dispatch(busy, {}, { id: 'b' });
  await until(engine, id, 'sleeping');
  const [, first, second, form] = (await engine.status(id)).waits.map(({ gateId }) => gateId);
  for (const command of [
    `approve b --step spend --gate-id ${first}`,
    `approve b --step spend --gate-id ${second}`,
    `submit b --step form --gate-id ${form} --data JSON`,
    'signal b paid',
  ]) {
    expect((await json('explain', id)).advice[0].command).toContain(`waitstate ${command} --store`);
    expect(await cli(...command.replace('JSON', '1').split(' '))).toMatchObject({ code: 0 });
  }
  await until(engine, id, 'completed');
});

test('the advice starts below a script, and then comes back to its own gate', async () => {
  const both = workflow('both').script('think', async (_, run) => {
    await Promise.all([
      run.runWorkflow('child', nap, {}),
      run.waitForWorkflow('held', 'h'),
      run.waitForDecision('go'),
    ]);
  });
  const nap = workflow('nap').delay('1 day');
  const { engine, json } = await cliSite(both, held, nap);
  await listening(engine, await engine.dispatch(held, {}, { id: 'h' }));
  await until(engine, await engine.dispatch(both, {}, { id: 'b' }), 'waiting_for_workflows');
  const advice = async () => (await json('explain', 'b')).advice[0].command;
  expect(await advice()).toContain('signal h go');
  await engine.signal('h', 'go');
  await eventually(async () => expect(await advice()).toContain('approve b --step go --gate-id'));
});
