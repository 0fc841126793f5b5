import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { waitstate } from '../cli/support.js';
import { describeInBrowser } from '../support/browser.js';
import { testEngine } from '../support/engines.js';
import { listening, parked, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { button, expectIds, holding, press, region, visitor } from './page.js';
import { order, report } from './shop.js';

const open = dashboards();

describeInBrowser('the dashboard’s actions', (newPage) => {
  const visit = visitor(newPage);

  test('a double click is one action, however much the page has changed in between', async () => {
    const { urlOf, engine } = await open();
    const twice = workflow('twice')
      .waitForSignal('a')
      .waitForSignal('b')
      .step('throw', () => Promise.reject(new NonRetryableError('No.')));
    const { id } = await listening(engine, await engine.dispatch(twice));
    const page = await visit(urlOf(id));
    const types = async () => (await engine.timeline(id)).map(({ type }) => type);
    const doubleClick = async (name: string, said: string, next = name) => {
      await press(page, name);
      await page.getByText(said, { exact: true }).waitFor();
      await button(page, next).hover();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
    };
    await doubleClick('Pause', 'Paused.', 'Resume');
    await doubleClick('Resume', 'Resumed.', 'Pause');
    await doubleClick('Send signal', 'Signal sent.');
    // Actions are sent in order, so this one comes after any that should not have been.
    await press(page, 'Pause');
    await until(engine, id, 'paused');
    expect((await types()).filter((type) => /paused|resumed|signalled/.test(type))).toEqual([
      'paused',
      'resumed',
      'signalled',
      'paused',
    ]);
    await engine.resume(id);
    await engine.signal(id, 'b');
    await doubleClick('Retry', 'Retried.');
    await press(page, 'Rerun…');
    await page.getByText('1 run will go back').waitFor();
    expect((await types()).filter((type) => type === 'retried')).toHaveLength(1);
  });

  test('a long number gets the command’s refusal, and a reason may be plain text', async () => {
    const { urlOf, engine, path } = await open();
    const paying = workflow('paying').waitForSignal('paid').waitForApproval();
    const { id } = await listening(engine, await engine.dispatch(paying));
    const page = await visit(urlOf(id));
    const data = '{"orderId":9007199254740993}';
    const refusal = 'holds 9007199254740993, which is too large to keep exactly. Put it in quotes.';
    expect((await waitstate('--store', path, 'signal', id, 'paid', '--data', data)).err).toContain(refusal);
    await page.getByLabel('Data, if any', { exact: true }).fill(data);
    await press(page, 'Send signal');
    await page.getByText(refusal).waitFor();
    await engine.signal(id, 'paid');
    const gate = region(page, 'Waiting for your approval');
    await gate.getByRole('textbox').fill('[1] is out of date');
    expect(await gate.getByLabel('Send as').inputValue()).toBe('text');
    await gate.getByRole('textbox').fill('[urgent] too dear');
    expect(await page.locator('.title .badge').textContent()).toContain('waiting for an answer');
    await press(page, 'Reject');
    await until(engine, id, { error: { code: 'rejected', data: '[urgent] too dear' } });
  });

  test('with no engine, commands are listed on the run, and one that is refused later is in its timeline', async () => {
    const { urlOf, engine, path } = await open();
    const payout = workflow('payout').waitForApproval();
    const { id } = await listening(engine, await engine.dispatch(payout));
    await engine.close();
    const page = await visit(urlOf(id));
    await press(page, 'Approve');
    await page.getByText('Saved, but not yet applied').waitFor();
    await page.reload();
    await page.getByText('An answer (approve) is saved already').waitFor();
    await press(page, 'Reject');
    await region(page, 'Pending commands').getByText('reject').waitFor();
    expect(await region(page, 'Pending commands').locator('b').allTextContents()).toEqual([
      'approve',
      'reject',
    ]);

    const next = await testEngine({ path, workflows: [payout] });
    await region(page, 'Timeline').getByText('refused reject').waitFor();
    expect(await region(page, 'Pending commands').count()).toBe(0);
    expect((await waitstate('--store', path, 'timeline', id)).out).toMatch(/refused +reject, not_waiting/);
    expect((await next.timeline(id)).map(({ type }) => type)).toContain('refused');
    await until(next, id, 'completed');
  });

  test('a saved bulk command is listed on the runs that it matches, and one for a queue with the queues', async () => {
    const { url, urlOf, engine, path } = await open({ queues: { model: {} } });
    for (const id of ['a', 'b'])
      await listening(engine, await engine.dispatch(order, { total: 1 }, { id, tags: { id } }));
    await engine.close();
    await waitstate('--store', path, 'cancel-many', '--tag', 'id=a', '--yes');
    await waitstate('--store', path, 'pause', 'b');
    const page = await visit(urlOf('a'));
    const pending = region(page, 'Pending commands');
    await pending.getByText('cancel all that match').waitFor();
    await page.goto(urlOf('b'));
    await pending.waitFor();
    expect(await pending.locator('b').allTextContents()).toEqual(['pause']);
    await page.goto(`${url}&view=queues`);
    await press(page, 'Pause');
    await pending.getByText('pause model').waitFor();
  });

  test('a cancel names the waiters that will fail, and is sent after a pause that is still on its way', async () => {
    const { urlOf, engine } = await open();
    const either = workflow<{ ids: string[] }>('either').waitForWorkflows('ids', { mode: 'any' });
    for (const id of ['a', 'b']) await listening(engine, await engine.dispatch(order, { total: 1 }, { id }));
    await parked(engine, await engine.dispatch(report, { inputs: ['a', 'b'] }, { id: 'both' }));
    await parked(engine, await engine.dispatch(report, { inputs: ['both'] }, { id: 'above' }));
    await parked(engine, await engine.dispatch(either, { ids: ['a', 'b'] }));
    const page = await visit(urlOf('a'));
    const release = await holding(page, 'action');
    await press(page, 'Pause');
    await press(page, 'Cancel…');
    await page.getByText('The waits of 2 other runs will fail').waitFor();
    expect(await page.locator('dialog a').allTextContents()).toEqual(['both', 'above']);
    await press(page, 'Cancel run');
    const mayLeave = () =>
      page.evaluate(() => dispatchEvent(new Event('beforeunload', { cancelable: true })));
    expect(await mayLeave()).toBe(false);
    release();
    await page.getByText(/^Cancelled\./).waitFor();
    await until(engine, 'above', 'failed');
    expect(await mayLeave()).toBe(true);
  });

  test('a cancel that comes while a failure is being undone says so', async () => {
    const { urlOf, engine } = await open();
    const saga = workflow('saga', { compensateOnFailure: true })
      .step('book', () => {}, { compensate: () => new Promise(() => {}) })
      .waitForApproval();
    const { id } = await listening(engine, await engine.dispatch(saga));
    const page = await visit(urlOf(id));
    await press(page, 'Cancel…');
    await engine.reject(id);
    await press(page, 'Cancel run');
    await page.getByText(/^Nothing changed: .* is undoing a failure, and will end failed\./).waitFor();
  });

  test('a blocked run that was paused can be resumed', async () => {
    const { urlOf, engine } = await open();
    const { id } = await listening(engine, await engine.dispatch(order, { total: 1 }));
    await engine.register(workflow('order').step('another', () => {}));
    const page = await visit(urlOf(id));
    await press(page, 'Pause');
    await page.getByText('It is also paused.').waitFor();
    await press(page, 'Resume');
    await page.getByText('Resumed.').waitFor();
    await engine.register(order);
    await listening(engine, id);
  });

  test('it follows a store that is deleted and made again, and notices a server that only never answers', async () => {
    const { url, engine, path } = await open();
    await engine.dispatch(order, { total: 1 }, { id: 'old' });
    const page = await visit(url);
    await expectIds(page, ['old']);
    await engine.close();
    rmSync(path, { recursive: true });
    await page.getByText('There is no store at').waitFor();
    await expectIds(page, []);
    const next = await testEngine({ path });
    await next.dispatch(order, { total: 1 }, { id: 'new' });
    await expectIds(page, ['new']);
    await page.getByText('Engine running').waitFor();

    const release = await holding(page, '*');
    await page.getByText('server is not answering').waitFor();
    expect(await page.getByText('Engine running').count()).toBe(0);
    await next.close();
    release();
    await page.getByText('No engine is running').waitFor();
  });
});
