import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** `CHROMIUM` names the browser's executable. Without it, the first one on the PATH is used. */
const executablePath =
  process.env.CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((directory) => NAMES.map((name) => join(directory, name)))
    .find((path) => existsSync(path));

export function launchChromium(): Promise<Browser> {
  if (executablePath === undefined)
    throw new Error('Chromium is not on the PATH. Install it, or set CHROMIUM.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** `FIREFOX` names a stock Firefox, which then takes Chromium's place. It is driven by WebDriver BiDi. */
async function launch(): Promise<Browser> {
  const { FIREFOX } = process.env;
  if (!FIREFOX) return launchChromium();
  // Later releases send commands that Firefox 140, which Debian has, does not know.
  const older = createRequire(new URL('../projects/', import.meta.url))('playwright-core');
  return (older._bidiFirefox ?? older.firefox).launch({
    channel: 'moz-firefox',
    executablePath: FIREFOX,
    // It cannot emulate `colorScheme` for one page, so the system is dark for all.
    firefoxUserPrefs: { 'ui.systemUsesDarkTheme': 1, 'layout.css.prefers-color-scheme.content-override': 0 },
  });
}

/**
 * A suite that shares one browser. `newPage` gives a page with its own storage, closed when the test ends.
 * Without Chromium the suite is skipped, unless `REQUIRE_CHROMIUM` is set: then it fails.
 */
export function describeInBrowser(
  name: string,
  define: (newPage: (options?: BrowserContextOptions) => Promise<Page>) => void,
): void {
  const isSkipped = executablePath === undefined && !process.env.REQUIRE_CHROMIUM;
  if (isSkipped) process.stderr.write(`Skipping "${name}": Chromium is not installed.\n`);
  describe.skipIf(isSkipped)(name, () => {
    let browser: Browser | undefined;
    beforeAll(async () => {
      browser = await launch();
    });
    afterAll(() => browser?.close());
    define(async (options) => {
      const page = await browser.newPage(options);
      // Only ends a wait that hangs.
      page.setDefaultTimeout(60_000);
      onTestFinished(() => page.close());
      return page;
    });
  });
}
