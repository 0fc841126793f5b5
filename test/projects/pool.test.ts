import { pbkdf2Sync } from 'node:crypto';
import { renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { succeed } from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { addFromManual, node, project, tool } from './support.js';

function recipe(): string {
  const app = project(tempDirectory(), 'projects/fixtures/pool');
  symlinkSync(tool('piscina'), join(app, 'node_modules/piscina'), 'junction');
  addFromManual(app, 'derive.mjs', 'keys.mjs');
  return app;
}

test("the manual's worker pool gives its result, and lets the process end", async () => {
  const key = pbkdf2Sync('tea', 'salt', 1_000_000, 8, 'sha256').toString('hex');
  expect(await succeed(node, ['main.mjs', 'plain'], recipe())).toBe(`${key}\n`);
});

test.each([
  ['other runs go on', 'neighbour'],
  ['a cancel frees its thread', 'cancel'],
])('while a handler computes without pause, %s', async (_, scenario) => {
  const app = recipe();
  renameSync(join(app, 'spin.mjs'), join(app, 'derive.mjs'));
  expect(await succeed(node, ['main.mjs', scenario], app)).toBe('freed\n');
});
