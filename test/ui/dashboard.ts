import { beforeAll, onTestFinished } from 'vitest';
import { connect, type EngineOptions } from 'waitstate';
import { readStore } from '../../src/connect/reader.js';
import { SECURITY_HEADERS } from '../../src/ui/guards.js';
import { serveDashboard } from '../../src/ui/index.js';
import type { RunSource } from '../../src/views/source.js';
import { root, sharedDirectory, succeed } from '../package/programs.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';

// Playwright's own scripts need eval there. The policy as it is served is tested in Chromium.
if (process.env.FIREFOX)
  SECURITY_HEADERS['content-security-policy'] = SECURITY_HEADERS['content-security-policy'].replace(
    "script-src 'self'",
    "$& 'unsafe-eval'",
  );

export async function readAt<Result>(path: string, read: (source: RunSource) => Result): Promise<Result> {
  const connection = await connect({ path });
  try {
    return readStore(connection, read);
  } finally {
    await connection.close();
  }
}

/** Builds the page for one test file. Returns a function that opens an engine, and a dashboard on its store. */
export function dashboards() {
  const pageDirectory = sharedDirectory();
  beforeAll(() => succeed(process.execPath, ['scripts/build-page.mjs', pageDirectory], root).then(() => {}));
  return async (options: Partial<EngineOptions> = {}) => {
    const path = tempDirectory();
    const engine = await testEngine({ ...options, path });
    const dashboard = await serveDashboard({ path, pageDirectory });
    onTestFinished(() => dashboard.close());
    const urlOf = (id: string) => `${dashboard.url}&${new URLSearchParams({ run: id })}`;
    return { ...dashboard, urlOf, engine, path, pageDirectory };
  };
}
