import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { runScript } from './tools.js';

test.each([
  { use: 'engine', afterImport: false },
  { use: 'connection', afterImport: false },
  { use: 'tools', afterImport: false },
  { use: 'connection', afterImport: true },
])('a closed store is not kept in memory: %o', async (options) => {
  const original = tempDirectory();
  await (await testEngine({ path: original })).close();
  const script = new URL('opener.ts', import.meta.url);
  const bytes = await runScript(script, { ...options, original, root: tempDirectory() });
  // A store that is kept takes over 80 KB. Code that is still being compiled takes some of this.
  expect(Number.parseFloat(bytes)).toBeLessThan(30_000);
});

test('lmdb keeps the last store of each name, even when it is closed', async () => {
  const { open, allDbs } = createRequire(import.meta.url)('lmdb');
  const paths = [join(tempDirectory(), 'named'), `${tempDirectory()}/.`, `${tempDirectory()}/.`];
  const stores = paths.map((path) => open({ path, noSubdir: false }));
  for (const store of stores) await store.close();
  expect(allDbs.get('named')).toBe(stores[0]);
  expect(allDbs.get('.')).toBe(stores[2]);
  expect([...allDbs.values()]).not.toContain(stores[1]);
});
