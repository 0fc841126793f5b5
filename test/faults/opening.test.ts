import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openLmdb } from '../../src/store/lmdb.js';
import { verifyDatabase } from '../../src/store/open.js';
import { bundled } from '../support/scripts.js';
import { tempDirectory } from '../support/stores.js';
import { eventually } from '../support/until.js';
import { dataPath, headerOf, rowsOf, smallStore } from './stores.js';
import { runOrSkip, runScript } from './tools.js';

const PASSER = new URL('passer.ts', import.meta.url);

async function writer() {
  const path = await smallStore();
  const lmdb = openLmdb(path);
  onTestFinished(() => lmdb.close());
  return { path, lmdb, put: (key: string) => lmdb.commit(rowsOf([[key, 1]])) };
}

/** Resolves when another process has read the header, and is held up before it maps the file. */
async function slowOpen(path: string, isRaw: boolean) {
  const trace = join(tempDirectory(), 'trace');
  const delay = ['--trace=mmap', '--inject=mmap:delay_enter=2000000:when=1'];
  const ended = runScript(PASSER, { path, isRaw }, ['-o', trace, '-P', dataPath(path), ...delay]);
  await eventually(() => expect(readFileSync(trace, 'utf8')).toContain('mmap('));
  return { ended };
}

test('a commit that meets another process opening the store is kept', async (context) => {
  runOrSkip(context, 'strace', 'true');
  const { path, lmdb, put } = await writer();
  const { ended } = await slowOpen(path, false);
  await put('during');
  await ended;
  await put('after');
  expect([lmdb.get('during'), lmdb.get('after')]).toEqual([expect.anything(), expect.anything()]);
  await verifyDatabase(path);
});

test('LMDB alone then goes back to the commit before', async (context) => {
  runOrSkip(context, 'strace', 'true');
  const { path, lmdb, put } = await writer();
  const { ended } = await slowOpen(path, true);
  await put('during');
  await ended;
  lmdb.refresh();
  expect(lmdb.get('during')).toBeUndefined();
});

test('a store can be closed while its commit waits for that process', async (context) => {
  runOrSkip(context, 'strace', 'true');
  const { path, lmdb, put } = await writer();
  const { commit } = headerOf(path);
  const { ended } = await slowOpen(path, false);
  await Promise.all([put('during'), lmdb.close(), ended]);
  expect(headerOf(path).commit).toBe(commit + 1);
});

test('a program opens the store while its parent, in mid-commit, blocks until it ends', async () => {
  const { path, lmdb, put } = await writer();
  const script = bundled(PASSER);
  const committed = put('during');
  execFileSync(process.execPath, [script, JSON.stringify({ path })], { timeout: 100_000 });
  await committed;
  expect(lmdb.get('during')).toBeDefined();
});
