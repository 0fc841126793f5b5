import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { openSharedDatabase } from '../../src/store/open.js';
import { waitstate } from '../cli/support.js';
import { describeInBrowser } from '../support/browser.js';
import { eventually, listening, parked, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { back, button, expectIds, press, region, visitor } from './page.js';
import { order, report } from './shop.js';

const open = dashboards();

describeInBrowser('the dashboard’s diagnosis', (newPage) => {
  const visit = visitor(newPage);

  test('a hung run and a queued one differ, and each has the command’s advice', async () => {
    const { urlOf, engine, path } = await open({ queues: { one: { concurrency: 1 } } });
    const hanging = workflow('hanging').step('hang', () => new Promise<never>(() => {}), { queue: 'one' });
    for (const id of ['hung', 'queued']) await engine.dispatch(hanging, {}, { id });
    const page = await visit(urlOf('hung'));
    const seen = new Set();
    for (const [id, doing] of [
      ['hung', 'has been running'],
      ['queued', 'waiting for its turn'],
    ]) {
      await page.goto(urlOf(id));
      await page.getByText(doing).waitFor();
      const [{ text, command }] = JSON.parse(
        (await waitstate('--store', path, 'explain', id, '--json')).out,
      ).advice;
      expect(await page.locator('.advice').textContent()).toContain(`${text} ${command}`);
      seen.add(text);
    }
    expect(seen.size).toBe(2);
  });

  test('a retry is offered only where it can work', async () => {
    const { urlOf, engine } = await open();
    const waiting = workflow<{ ids: string[] }>('waiting').waitForWorkflows('ids', { ifMissing: 'wait' });
    const either = workflow<{ ids: string[] }>('either').waitForWorkflows('ids', { mode: 'any' });
    const asking = workflow('asking').waitForApproval();
    await engine.dispatch(waiting, { ids: ['itself'] }, { id: 'itself' });
    await engine.cancel(await engine.dispatch(order, { total: 1 }, { id: 'cancelled' }));
    await engine.dispatch(waiting, { ids: ['cancelled'] }, { id: 'bereft' });
    await engine.reject((await listening(engine, await engine.dispatch(asking, {}, { id: 'rejected' }))).id);
    await engine.dispatch(either, { ids: ['cancelled', 'rejected'] }, { id: 'hopeful' });
    const saga = workflow('saga', { compensateOnFailure: true })
      .step('book', () => {}, { compensate: () => {} })
      .waitForApproval();
    await engine.reject((await listening(engine, await engine.dispatch(saga, {}, { id: 'undone' }))).id);

    const page = await visit(urlOf('hopeful'));
    await button(page, 'Retry with dependencies').waitFor();
    for (const id of ['itself', 'bereft', 'undone']) {
      await page.goto(urlOf(id));
      await page.getByText('a retry would not help').waitFor();
      expect(await page.locator('main').textContent(), id).not.toContain('Retry');
    }
    expect((await engine.status('undone')).error.message).toMatch(/rejected\.$/);

    await engine.retry('rejected');
    await engine.approve((await listening(engine, 'rejected')).id);
    await engine.result('rejected');
    await page.goto(urlOf('hopeful'));
    await page.locator('.cause', { hasText: 'completed' }).waitFor();
    expect(
      await page.locator('.cause', { hasText: 'root cause' }).getByRole('link').allTextContents(),
    ).toEqual(['cancelled']);
  });

  test('any value can be read to its end, and copied', async () => {
    const { urlOf, engine } = await open();
    const draft = `Dear board,\nשלום, עולם!\n${'word '.repeat(2000)}THE END`;
    const grid = Array.from({ length: 20 }, (_, row) =>
      Array.from({ length: 100 }, (_, n) => `cell ${row}/${n}`),
    );
    const list = Array.from({ length: 150 }, (_, n) => `entry ${n + 1}`);
    const long = workflow('long')
      .step('fill', () => ({ draft, list, grid }))
      .waitForApproval({ prompt: (state) => state.draft })
      .step('throw', () =>
        Promise.reject(
          new NonRetryableError(`${'x '.repeat(3000)}LAST WORDS`, {
            cause: new RangeError('The disk is full.'),
          }),
        ),
      );
    const { id } = await listening(engine, await engine.dispatch(long));
    const page = await visit(urlOf(id), { permissions: ['clipboard-read', 'clipboard-write'] });
    const [gate, state] = [region(page, 'Waiting for your approval'), region(page, 'State')];
    for (const part of [gate, state]) {
      await press(part, 'Read all');
      await part.getByText('THE END').waitFor();
      expect(await part.locator('.lines').innerText()).toBe(draft);
    }
    expect(await gate.locator('.lines').evaluate((lines) => getComputedStyle(lines).unicodeBidi)).toBe(
      'plaintext',
    );
    await state.getByText('list', { exact: true }).click();
    await press(state, 'Show more: 50 left');
    await state.getByText('"entry 150"').waitFor();
    await state.getByText('grid', { exact: true }).click();
    await state.locator('summary', { hasText: /^19 / }).click();
    await state.getByText('"cell 19/99"').waitFor();

    const copied = () => page.evaluate(() => navigator.clipboard.readText());
    await press(state, 'Copy draft');
    await eventually(async () => expect(await copied()).toBe(draft));
    await press(state, 'Copy the state');
    await eventually(async () => expect(JSON.parse(await copied())).toEqual({ draft, list, grid }));

    await press(page, 'Approve');
    const why = region(page, 'Why it failed');
    await why.getByText('The disk is full.').waitFor();
    await why.getByRole('button', { name: 'Read all' }).first().click();
    await why.getByText('LAST WORDS').first().waitFor();
  });

  test('a damaged run does not hide the one that waits for it, nor a damaged stream pass for empty', async () => {
    const { urlOf, engine, path } = await open();
    const talker = workflow('talker')
      .step('talk', (_, { emit }) => emit('Hello'))
      .waitForWorkflows(() => ['broken']);
    await listening(engine, await engine.dispatch(order, { total: 1 }, { id: 'broken' }));
    await parked(engine, await engine.dispatch(talker, {}, { id: 'sound' }));
    await engine.close();
    const database = await openSharedDatabase(path, { readOnly: false });
    const stream = 'part/sound\0emitted';
    const chunks = database.scan({ from: `${stream}/`, to: `${stream}0`, reverse: false, limit: 9 });
    const keys = ['run/broken', ...chunks.map(({ key }) => key)];
    const rows = keys.map((key) => [key, new Uint8Array(8)] as const);
    await database.commit(new Map(rows)).finally(() => database.close());

    const page = await visit(urlOf('sound'));
    await page.locator('.advice').getByText('waitstate verify').waitFor();
    expect(await page.locator('.cause .badge').textContent()).toContain('blocked');
    await region(page, 'Stream').getByText('is damaged').waitFor();
    expect((await waitstate('--store', path, 'explain', 'sound')).out).toContain('waitstate verify');
  });

  test('each count of a wide wait leads to its runs', async () => {
    const { urlOf, engine } = await open();
    const part = workflow<{ n: number }>('part')
      .step('try', ({ n }) => (n % 10 === 0 ? Promise.reject(new NonRetryableError('No.')) : {}))
      .waitForSignal('go');
    const whole = workflow<{ parts: { n: number }[] }>('whole')
      .startWorkflows('parts', part, { input: (one) => one, groupKey: 'all' })
      .waitForWorkflowGroup('all', { mode: 'settled', resultKey: 'outcomes' });
    const id = await engine.dispatch(whole, { parts: Array.from({ length: 60 }, (_, n) => ({ n })) });
    const { waitDetails } = await parked(engine, id, { failed: Array(6).fill(expect.any(String)) });
    await engine.dispatch(report, { inputs: ['nobody'] });
    await until(engine, waitDetails.remaining.at(-1), 'waiting_for_signal');
    const page = await visit(urlOf(id));
    await page.getByRole('link', { name: '6 did not' }).click();
    await expectIds(page, waitDetails.failed.toReversed());
    await back(page);
    await region(page, 'Dependencies')
      .getByRole('link', { name: /5 runs/ })
      .click();
    await expectIds(page, waitDetails.failed.toReversed());
    await back(page);
    await page.getByRole('link', { name: 'and 53 like it' }).click();
    await page.getByRole('link', { name: 'awaits signal or answer 54' }).waitFor();
    await page.getByRole('link', { name: 'failed 6' }).waitFor();
  });
});
