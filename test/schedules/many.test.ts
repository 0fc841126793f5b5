import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tempDirectory } from '../support/stores.js';

test('5,000 different cron schedules fit in a heap of 64 MB', async () => {
  const script = fileURLToPath(new URL('many.ts', import.meta.url));
  const flags = ['--max-old-space-size=64', '--import', 'tsx'];
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...flags, script, tempDirectory(), '5000'],
    {
      cwd: new URL('../..', import.meta.url),
    },
  );
  expect(stdout.trim()).toBe('5000');
});
