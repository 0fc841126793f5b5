import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { describeInBrowser } from '../support/browser.js';
import { Gate } from '../support/gates.js';
import { eventually, listening, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { expectIds, press, region, visitor } from './page.js';
import { report } from './shop.js';

const open = dashboards();

describeInBrowser('operating from the dashboard', (newPage) => {
  const visit = visitor(newPage);

  test('it shows what each step gave, reruns from one with what is downstream, and forks', async () => {
    const { urlOf, engine } = await open();
    const load = workflow<{ rate: number }>('load')
      .step('fetch', () => ({ euros: 10 }))
      .step('convert', ({ euros, rate }) => ({ dollars: euros * rate }));
    await engine.dispatch(load, { rate: 11 }, { id: 'day' });
    await engine.result(await engine.dispatch(report, { inputs: ['day'] }, { id: 'total' }));
    const page = await visit(urlOf('day'));
    const convert = region(page, 'Steps').locator('summary', { hasText: 'convert' });
    expect(await convert.textContent()).toMatch(/^convertdollars: 110[\d.]+ (ms|sec)$/);
    await convert.click();
    await press(page, 'Rerun from here…');
    await page.getByLabel('Patch').fill('{ "rate": 2 ');
    await page.getByRole('alert').getByText('The patch is not valid JSON').waitFor();
    await page.getByLabel('Patch').fill('{ "rate": 2 }');
    await page.getByText('2 runs will go back').waitFor();
    expect(await page.locator('dialog a').allTextContents()).toEqual(['day', 'total']);
    await press(page, 'Rerun');
    await page.getByText('Sent back 2 runs.').waitFor();
    expect(await engine.result('total')).toMatchObject({ parts: { day: { dollars: 20 } } });

    await region(page, 'Steps').getByText('dollars: 20').waitFor();
    await press(page, 'Fork from here…');
    await page.getByLabel('Patch').fill('{ "rate": 3 }');
    await page.getByLabel('Id of the new run').fill('trial');
    await press(page, 'Fork');
    await page.getByRole('link', { name: 'trial' }).click();
    await region(page, 'Steps').getByText('dollars: 30').waitFor();
  });

  test('a rerun that replaces the state with nothing starts from an empty one', async () => {
    const { urlOf, engine } = await open();
    const id = await engine.dispatch(
      workflow<{ old?: number }>('idle').step('rest', () => {}),
      { old: 1 },
    );
    await engine.result(id);
    const page = await visit(urlOf(id));
    await press(page, 'Rerun…');
    await page.getByLabel('Replace the whole state').check();
    await press(page, 'Rerun');
    await page.getByText('Sent back 1 run.').waitFor();
    expect(await engine.result(id)).toEqual({});
  });

  test('it pages through a script’s calls, follows its stream, and answers any of its gates', async () => {
    const { urlOf, engine } = await open();
    const reader = new Gate();
    const agent = workflow('agent').script('think', async (_, run) => {
      for (let turn = 1; turn <= 120; turn++) await run.step('tool', () => ({ turn }));
      const speak = async (context) => {
        const { emit, attempt } = context;
        await emit(attempt === 1 ? 'A false ' : 'The true ');
        await reader.stubbornHandler({}, context);
        if (attempt === 1) throw new Error('Cut off.');
        await emit('start.');
      };
      await run.step('model', speak, { backoff: 0 });
      return { first: await Promise.race(['a', 'b'].map((name) => run.waitForInput(name))) };
    });
    const id = await engine.dispatch(agent);
    const page = await visit(urlOf(id));
    const stream = region(page, 'Stream');
    await stream.getByText('A false').waitFor();
    reader.open();
    await stream.getByText('The true start.').waitFor();
    expect(await stream.locator('.lines').allTextContents()).toEqual(['The true start.']);

    const steps = region(page, 'Steps');
    await steps.getByText('think').click();
    await press(steps, 'Next calls');
    await steps.getByText('tool #51').click();
    await steps.locator('.entries').getByText('turn 51').waitFor();
    await press(steps, 'Latest calls');
    await steps.locator('summary', { hasText: 'model #1' }).getByText('2 attempts').waitFor();

    await page.getByLabel('Open gate').selectOption({ label: 'b (2 of 2)' });
    await page.getByLabel('Your input', { exact: true }).fill('for b');
    await press(page, 'Submit input');
    expect(await engine.result(id)).toEqual({ first: 'for b' });
    expect((await engine.history(id))[0].calls).toContainEqual(
      expect.objectContaining({ name: 'b', value: 'for b' }),
    );
  });

  test('a bulk action shows its count, and leaves alone a run that came after it', async () => {
    const { url, engine } = await open();
    let isBroken = true;
    const flaky = workflow('flaky').step('try', () =>
      isBroken ? Promise.reject(new NonRetryableError('No.')) : {},
    );
    const fail = async (id: string, night: string) =>
      until(engine, await engine.dispatch(flaky, {}, { id, tags: { night } }), 'failed');
    for (const [id, night] of ['a1', 'b1', 'c2']) await fail(id + night, night);
    const page = await visit(`${url}&tags=night=1`);
    await press(page, 'Retry all…');
    await page.getByText('2 failed runs match').waitFor();
    await fail('late', '1');
    isBroken = false;
    await press(page, 'Retry them');
    await page.getByText('Retried 2 runs.').waitFor();
    expect((await engine.list({ status: 'failed' })).runs.map(({ id }) => id)).toEqual(['late', 'c2']);
  });

  test('a bulk action names the runs that it skips, before and after', async () => {
    const { url, engine } = await open();
    const saga = workflow('saga', { compensateOnFailure: true })
      .step('book', () => {}, { compensate: () => {} })
      .step('pay', () => Promise.reject(new NonRetryableError('No.')));
    await until(engine, await engine.dispatch(saga, {}, { id: 'undone', tags: { night: '1' } }), 'failed');
    const page = await visit(`${url}&tags=night=1`);
    await press(page, 'Retry all…');
    await page.getByText('It would skip 1 run.').waitFor();
    await page.getByRole('dialog').getByText('"undone": compensated').waitFor();
    await press(page, 'Retry them');
    await page.getByText('Nothing changed. Skipped 1 run.').waitFor();
    await page.locator('.notice').getByText('"undone": compensated').waitFor();
  });

  test('it starts a run, resumes a queue, and pauses and backfills a schedule', async () => {
    const job = workflow('job')
      .step('work', () => {}, { queue: 'model' })
      .waitForApproval();
    const nightly = {
      workflow: job,
      cron: '0 2 * * *',
      timeZone: 'Europe/Berlin',
      overlap: 'allow',
      id: ({ date }) => date,
    };
    const { url, engine } = await open({ queues: { model: {} }, schedules: { nightly } });
    await engine.pauseQueue('model');
    const page = await visit(url);
    await press(page, 'Start a run…');
    await page.getByLabel('Id, if you choose it').fill('by hand');
    await press(page, 'Start');
    await page.locator('.notice').getByRole('link').click();
    await page.getByRole('link', { name: 'Go there' }).click();
    await page.getByRole('link', { name: '1', exact: true }).click();
    await expectIds(page, ['by hand']);
    await press(page, 'Resume');
    await listening(engine, 'by hand');

    await page.getByRole('link', { name: 'Schedules' }).click();
    await press(page, 'Backfill…');
    await page.getByLabel('From', { exact: true }).fill('2025-03-02');
    await page.getByLabel('Until').fill('2025-03-05');
    await page.getByText('3 ticks in that range never started').waitFor();
    await press(page, 'Backfill');
    await page.getByText('Backfilling 3 ticks.').waitFor();
    await press(page, 'Pause');
    await eventually(async () => expect(await engine.schedules()).toMatchObject([{ isPaused: true }]));
    await page.getByRole('link', { name: 'nightly' }).click();
    await expectIds(page, ['2025-03-04', '2025-03-03', '2025-03-02']);
  });
});
