import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sharedDirectory, succeed } from '../package/programs.js';
import { addTools, node, project } from './support.js';

const scratch = sharedDirectory();

test('stock Jest with ts-jest runs engines, in one file after another, and exits by itself', async () => {
  addTools(scratch);
  const app = project(join(scratch, 'app'), 'projects/fixtures/jest');
  // Each file loads the package afresh, over native modules that the process has already loaded.
  copyFileSync(join(app, 'engine.spec.ts'), join(app, 'again.spec.ts'));
  const args = ['../node_modules/jest/bin/jest.js', '--runInBand', '--cacheDirectory=../cache'];
  const output = await succeed(node, args, app);
  expect(output).toMatch(/Tests: +4 passed, 4 total/);
  expect(output).not.toMatch(/did not exit|torn down|warn/i);
});
