import { expect, test } from 'vitest';
import { succeed } from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { node, project } from './support.js';

test('cluster workers that start before the owner dispatch through it', async () => {
  const app = project(tempDirectory(), 'projects/fixtures/cluster');
  expect(await succeed(node, ['main.mjs'], app)).toBe('ran in the owner\n'.repeat(2));
});
