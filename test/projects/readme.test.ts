import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copyCheckout, root, start } from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';

const [demo, tests, ...others] = /```sh\r?\n([\s\S]*?)```/
  .exec(readFileSync(join(root, 'README.md'), 'utf8'))[1]
  .trim()
  .split('\n')
  .map((line) => line.replace(/#.*/, '').trim());

async function onFreshClone(command: string): Promise<string> {
  const cwd = tempDirectory();
  copyCheckout(cwd);
  const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
  const { code, output } = await start(command, [], { cwd, env, shell: true }).ended;
  expect(code, output).toBe(0);
  return output;
}

test("the README's first command runs the demo", async () => {
  expect(await onFreshClone(demo)).toContain('Handlers saved before the kill');
});

test('its second and last runs the tests', async () => {
  expect(others).toEqual([]);
  // One file stands for the suite, which CI has just run.
  expect(await onFreshClone(`${tests} -- test/package/ci.test.ts`)).toMatch(/Test Files +1 passed/);
});
