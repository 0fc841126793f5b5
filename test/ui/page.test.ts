import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { NASTY_NAMES } from '../charts/names.js';
import { describeInBrowser } from '../support/browser.js';
import { eventually, listening, parked, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { back, expectIds, focused, idsIn, press, region, visitor } from './page.js';
import { order, report, stock, workflows } from './shop.js';

const open = dashboards();

async function tabTo(page: Page, text: string): Promise<void> {
  for (let presses = 0; presses < 40 && (await focused(page)) !== text; presses++)
    await page.keyboard.press('Tab');
  expect(await focused(page)).toBe(text);
}

describeInBrowser('the dashboard', (newPage) => {
  const visit = visitor(newPage);

  test('it filters by status and workflow, and each view has a URL without the token', async () => {
    const { url, engine } = await open({ workflows });
    await stock(engine);
    const page = await visit(url);
    await page.getByRole('link', { name: 'failed 2' }).click();
    await page.getByLabel('Workflow').selectOption('report');
    await expectIds(page, ['patent-report']);
    expect(await page.evaluate(() => location.search)).toBe('?status=failed&workflow=report');
    await page.getByRole('link', { name: 'patent-report' }).click();
    await page.reload();
    await region(page, 'Why it failed').getByText('wait_unsatisfiable').waitFor();
    await back(page);
    await expectIds(page, ['patent-report']);
  });

  test('it pages', async () => {
    const { url, engine } = await open();
    const ids = Array.from({ length: 102 }, (_, index) => `run-${index}`);
    const empty = workflow('empty');
    await Promise.all(ids.map((id) => engine.dispatch(empty, {}, { id })));
    const page = await visit(url);
    const pages = [ids.slice(52), ids.slice(2, 52), ids.slice(0, 2)].map((some) => some.reverse());
    await expectIds(page, pages[0]);
    for (const [button, index] of [
      ['Older', 1],
      ['Older', 2],
      ['Newer', 1],
    ] as const) {
      await press(page, button);
      await expectIds(page, pages[index]);
    }
  });

  test('a stuck run is two clicks from fixed', async () => {
    const { urlOf, engine } = await open({ workflows });
    await stock(engine);
    const page = await visit(urlOf('research-batteries'));
    await page.getByText('quorum: 2 of 3 needed').waitFor();
    expect(await region(page, 'Chart').locator('[aria-current]').textContent()).toMatch(
      /^gather.*waiting for runs$/s,
    );
    const graph = await region(page, 'Dependencies').locator('.status').allTextContents();
    expect(graph).toEqual(expect.arrayContaining(['✓ completed', '✕ failed', '◈ waiting for an answer']));

    await page.goto(urlOf('weekly-report'));
    await page.locator('.cause', { hasText: 'root cause' }).first().getByRole('link').click();
    await press(page, 'Approve');
    await until(engine, 'research-batteries', { step: 'review' });
    await region(page, 'Timeline').getByText('answered').waitFor();
  });

  test('it pauses, resumes and cancels by keyboard alone', async () => {
    const { url, engine } = await open();
    await listening(engine, await engine.dispatch(order, { total: 1 }, { id: 'mine' }));
    const page = await visit(url);
    await eventually(async () => expect(await focused(page)).toBe('Runs'));
    await page.keyboard.type('/mine\n');
    await page.getByRole('button', { name: 'Pause' }).waitFor();
    await tabTo(page, 'Pause');
    for (const [said, button] of [
      ['Paused.', 'Resume'],
      ['Resumed.', 'Pause'],
    ]) {
      await page.keyboard.press('Enter');
      await page.getByText(said, { exact: true }).waitFor();
      await eventually(async () => expect(await focused(page)).toBe(button));
    }
    await tabTo(page, 'Cancel…');
    await page.keyboard.press('Enter');
    expect(await focused(page)).toBe('Keep it');
    await tabTo(page, 'Cancel run');
    await page.keyboard.press('Enter');
    await until(engine, 'mine', 'cancelled');
  });

  test('it retries a run with its dependencies', async () => {
    const { urlOf, engine } = await open();
    let isBroken = true;
    const flaky = workflow('flaky').step('try', () => {
      if (isBroken) throw new NonRetryableError('Out of paper.');
    });
    const { id } = await until(
      engine,
      await engine.dispatch(report, { inputs: [await engine.dispatch(flaky)] }),
      'failed',
    );
    const page = await visit(urlOf(id));
    await region(page, 'Why it failed').locator('.causes').getByText('Out of paper.').waitFor();
    isBroken = false;
    expect(await page.locator('.controls .primary').allTextContents()).toEqual(['Retry with dependencies']);
    await press(page, 'Retry with dependencies');
    await page.getByText('It has completed.').waitFor();
    await region(page, 'State').getByText('parts').waitFor();
  });

  test('it takes input and signals as JSON, and says what is wrong with them', async () => {
    const { urlOf, engine } = await open();
    const form = workflow('form').waitForInput().waitForSignal('go', { resultKey: 'go' }).waitForApproval();
    const id = await engine.dispatch(form);
    const page = await visit(urlOf(id));
    const field = region(page, 'Waiting for your input').getByRole('textbox');
    await field.fill('{ size: 2 }');
    await press(page, 'Submit input');
    await page.getByRole('alert').getByText('This is not JSON').waitFor();
    await field.fill('{ "size": 2 }');
    await press(page, 'Submit input');
    await page.getByText('It is waiting for the signal').waitFor();
    await page.getByLabel('Data, if any', { exact: true }).fill('[1]');
    await press(page, 'Send signal');
    await page.getByText('Signal sent.').waitFor();
    await press(page, 'Reject');
    await until(engine, id, { error: { code: 'rejected' }, state: { input: { size: 2 }, go: [1] } });
  });

  test('an update keeps the focus and typed text, but they never reach the next gate', async () => {
    const { urlOf, engine } = await open();
    const twice = workflow('twice').waitForApproval({ name: 'first' }).waitForApproval({ name: 'second' });
    const id = await engine.dispatch(twice);
    const page = await visit(urlOf(id));
    const gate = region(page, 'Waiting for your approval');
    await gate.getByRole('textbox').pressSequentially('"hal');
    await engine.signal(id, 'unrelated');
    await region(page, 'Timeline').getByText('unrelated').waitFor();
    await page.keyboard.type('f"');
    expect(await gate.getByRole('textbox').inputValue()).toBe('"half"');
    await engine.approve(id);
    await gate.getByText('second').waitFor();
    expect(await gate.getByRole('textbox').inputValue()).toBe('');
    await gate
      .getByRole('button', { name: 'Approve' })
      .evaluate((button) => button.dispatchEvent(new MouseEvent('click', { detail: 2 })));
    await press(page, 'Reject');
    await until(engine, id, 'failed');
  });

  test("a script's calls are shown, and its gates are answered oldest first", async () => {
    const { urlOf, engine } = await open();
    const scripted = workflow('scripted')
      .script('think', async (_, run) => {
        await run.step('model', () => {});
        void run.delay('patience', '1 day');
        const decisions = await Promise.all([
          run.waitForDecision('spend', { prompt: 'Pay <b>"now"</b>?' }),
          run.waitForDecision('spend', { prompt: { dollars: 40 } }),
        ]);
        await run.waitForSignal('paid');
        return { outcomes: decisions.map(({ outcome }) => outcome) };
      })
      .waitForApproval({ prompt: ({ outcomes }) => outcomes.join(' and ') });
    const page = await visit(urlOf(await engine.dispatch(scripted)));
    const gate = region(page, 'Waiting for your decision');
    await gate.getByText('Pay <b>"now"</b>?').waitFor();
    await region(page, 'Timeline').getByText('think · model').waitFor();
    await press(page, 'Reject');
    await gate.getByText('dollars 40').waitFor();
    await press(page, 'Approve');
    await eventually(async () => expect(await page.getByLabel('Signal name').inputValue()).toBe('paid'));
    await press(page, 'Send signal');
    await region(page, 'Waiting for your approval').getByText('rejected and approved').waitFor();
  });

  test('the list is live, but holds still under the focus', async () => {
    const { url, engine } = await open();
    const page = await visit(url);
    await page.getByText('No runs yet.').waitFor();
    await engine.dispatch(order, { total: 1 }, { id: 'old' });
    await page.getByRole('link', { name: 'old', exact: true }).focus();
    await engine.dispatch(order, { total: 2 }, { id: 'new' });
    await page.getByText('Rows stay put').waitFor();
    expect([await idsIn(page), await focused(page)]).toEqual([['old'], 'old']);
    await page.keyboard.press('/');
    await expectIds(page, ['new', 'old']);
  });

  test('names, ids and state are text', async () => {
    const { url, engine } = await open();
    const markup = NASTY_NAMES[2];
    const nasty = workflow<object>(markup).waitForSignal('go', { name: markup });
    const ids = [markup, '..', 'a&run=b#c %41+'];
    for (const id of ids) await listening(engine, await engine.dispatch(nasty, { [markup]: markup }, { id }));
    await parked(engine, await engine.dispatch(report, { inputs: ids }, { id: 'all' }));
    const page = await visit(`${url}&run=all`);
    for (const [index, id] of ids.entries()) {
      await region(page, 'Dependencies').locator('a').nth(index).click();
      await region(page, 'State').getByText(`"${markup}"`).waitFor();
      expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(id);
      expect(await page.locator('main img').count()).toBe(0);
      await back(page);
    }
  });

  test('it says when the token, the run, the engine or the server is missing', async () => {
    const { url, urlOf, engine, close } = await open();
    const { id } = await listening(engine, await engine.dispatch(order, { total: 1 }));
    const page = await visit(new URL(url).origin);
    await page.getByText('It holds the token.').waitFor();
    await page.goto(urlOf('nobody'));
    await page.getByText('No run has the id "nobody"').waitFor();
    await page.goto(urlOf(id));
    await engine.close();
    await page.getByText('No engine is running').waitFor();
    await press(page, 'Pause');
    await page.getByText('Saved, but not yet applied').waitFor();
    await close();
    await page.getByText('server is not answering').waitFor();
    expect(await region(page, 'Timeline').isVisible()).toBe(true);
  });

  test('it follows the system theme until it is switched, and remembers that', async () => {
    const page = await visit((await open()).url, { colorScheme: 'dark' });
    const redOfPage = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
    expect(await redOfPage()).toBeLessThan(50);
    await press(page, 'Switch between light and dark');
    await page.reload();
    expect(await redOfPage()).toBeGreaterThan(200);
  });
});
