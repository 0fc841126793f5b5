import { expect, test } from 'vitest';
import { NonRetryableError, workflow } from 'waitstate';
import { describeInBrowser } from '../support/browser.js';
import { eventually, listening, until } from '../support/until.js';
import { dashboards } from './dashboard.js';
import { back, expectIds, focused, press, visitor } from './page.js';
import { order } from './shop.js';

const open = dashboards();
const asking = workflow<{ sum: number }>('asking').waitForApproval({
  prompt: ({ sum }) => `Pay ${sum} euros?`,
});

describeInBrowser('finding in the dashboard', (newPage) => {
  const visit = visitor(newPage);

  test('by a part of an id, by one pasted with spaces, by what runs ask, by tag and by when they failed', async () => {
    const { url, engine } = await open();
    const failing = workflow('failing').step('throw', () => Promise.reject(new NonRetryableError('No.')));
    await engine.dispatch(order, { total: 1 }, { id: 'order-10500' });
    await listening(
      engine,
      await engine.dispatch(asking, { sum: 40 }, { id: 'refund', tags: { customer: 'c-17' } }),
    );
    const { finishedAt } = await until(engine, await engine.dispatch(failing, {}, { id: 'early' }), 'failed');
    await eventually(() => expect(Date.now()).toBeGreaterThan(Number(finishedAt)));
    await until(engine, await engine.dispatch(failing, {}, { id: 'late' }), 'failed');

    const page = await visit(url);
    const find = async (text: string) => {
      await page.getByRole('searchbox').fill(text);
      await page.keyboard.press('Enter');
    };
    await find('10500');
    await expectIds(page, ['order-10500']);
    expect(await page.locator('main').textContent()).not.toContain('pruned');
    await find(' order-10500 ');
    await page.getByText('It is waiting for the signal').waitFor();

    await page.getByRole('link', { name: 'Runs', exact: true }).click();
    await page.getByRole('link', { name: 'needs a person 1' }).click();
    await expectIds(page, ['refund']);
    await page.getByText('Pay 40 euros?').waitFor();
    await page.getByRole('link', { name: 'customer=c-17' }).click();
    await page.getByRole('link', { name: 'all runs 1' }).waitFor();
    await page.getByTitle('Remove this filter').click();

    await page.getByRole('link', { name: 'failed 2' }).click();
    await page.getByLabel('Filter value').fill(new Date(Number(finishedAt) + 1).toISOString());
    await press(page, 'Add filter');
    await expectIds(page, ['late']);
  });

  test('a held row stays true; Back keeps the scroll and the focus; Runs keeps the filter', async () => {
    const { url, engine } = await open();
    await engine.dispatchMany(
      Array.from({ length: 50 }, (_, n) => ({ workflow: asking, input: { sum: n }, id: `run-${n}` })),
    );
    await listening(engine, 'run-49');
    const page = await visit(`${url}&status=waiting_for_signal`, { viewport: { width: 1200, height: 500 } });
    const link = (id: string) => page.getByRole('link', { name: id, exact: true });
    await link('run-5').focus();
    await engine.cancel('run-5');
    await page
      .locator('tr', { has: link('run-5') })
      .getByText('cancelled')
      .waitFor();

    await link('run-0').focus();
    const scrolled = () => page.evaluate(() => scrollY);
    const top = await scrolled();
    expect(top).toBeGreaterThan(1000);
    await engine.close();
    expect((await page.getByText('No engine is running').boundingBox()).y).toBe(0);
    await link('run-3').focus();
    const left = await scrolled();
    await page.keyboard.press('Enter');
    await page.getByText('Pay 3 euros?').waitFor();
    await back(page);
    await eventually(async () => expect(await focused(page)).toBe('run-3'));
    // The held row has gone meanwhile.
    expect(left - (await scrolled())).toBeLessThan(50);
    await link('run-3').click();
    await link('Runs').click();
    expect(new URL(page.url()).search).toBe('?status=waiting_for_signal');
  });

  test('at 390 px nothing is off screen or cut', async () => {
    const { url, engine } = await open();
    const id = `${'a-long-prefix-'.repeat(4)}17-${'and-a-suffix-'.repeat(4)}`;
    await listening(engine, await engine.dispatch(asking, { sum: 1 }, { id }));
    const page = await visit(url, { viewport: { width: 390, height: 800 } });
    const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    const edgeOf = async (selector: string) => {
      const { x, width } = await page.locator(selector).boundingBox();
      return x + width;
    };
    expect(Math.max(await edgeOf('td .badge'), await edgeOf('td a'))).toBeLessThan(390);
    expect(await overflow()).toBe(0);
    await page.locator('td a').click();
    await page.getByText('Pay 1 euros?').waitFor();
    expect(await overflow()).toBe(0);
  });

  test('an old token, a bad address and denied storage each leave a page that works', async () => {
    const { url, engine } = await open();
    await engine.dispatch(order, { total: 1 }, { id: 'mine' });
    const { origin } = new URL(url);
    const page = await visit(url);
    await expectIds(page, ['mine']);
    for (const address of ['?token=old', '']) {
      await page.goto(`${origin}/${address}`);
      await expectIds(page, ['mine']);
    }
    for (const [query, said] of [
      ['status=stuck', 'The filter “Status” must be one of'],
      ['finishedAfter=soon', 'The filter “Finished after” must be a day'],
      ['after=x', 'a page that this list does not have'],
    ]) {
      await page.goto(`${origin}/?${query}`);
      await page.getByText(said).waitFor();
    }
    await page.getByRole('link', { name: 'Show all runs' }).click();
    await expectIds(page, ['mine']);

    const deny = `Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('', 'SecurityError'); } })`;
    const denied = await visit(url, {}, (fresh) => fresh.addInitScript(deny));
    await press(denied, 'Switch between light and dark');
    await expectIds(denied, ['mine']);
  });
});
