import type { Locator, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { Gate } from '../support/gates.js';
import { eventually } from '../support/until.js';

export const region = (page: Page, name: string) => page.getByRole('region', { name });
export const button = (within: Page | Locator, name: string) =>
  within.getByRole('button', { name, exact: true });
export const press = (within: Page | Locator, name: string) => button(within, name).click();
export const idsIn = (page: Page) => page.locator('tbody a.id').allTextContents();
export const expectIds = (page: Page, ids: string[]) =>
  eventually(async () => expect(await idsIn(page)).toEqual(ids));
export const focused = (page: Page) => page.evaluate(() => document.activeElement.textContent);

/** Fails the test on a script error, a breach of the content policy, or a request to anywhere else. */
export const visitor =
  (newPage) =>
  async (url: string, options = {}, prepare = async (_page: Page) => {}): Promise<Page> => {
    const page = await newPage(options);
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (line) => /Content.Security|Trusted/.test(line.text()) && problems.push(line.text()));
    page.on('request', (sent) => sent.url().startsWith(new URL(url).origin) || problems.push(sent.url()));
    onTestFinished(() => expect(problems).toEqual([]));
    await prepare(page);
    await page.goto(url);
    return page;
  };

/** The page's requests for a route get no answer until the function that this gives is called. */
export async function holding(page: Page, route: string): Promise<() => void> {
  const gate = new Gate();
  await page.route(`**/api/${route}`, (request) =>
    gate
      .stubbornHandler({}, undefined)
      .then(() => request.continue())
      .catch(() => {}),
  );
  return () => gate.open();
}

/** `goBack` waits for a load, of which Firefox reports none within a page. */
export const back = (page: Page) =>
  page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener('popstate', () => done(null), { once: true });
        history.back();
      }),
  );
