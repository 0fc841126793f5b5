import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  commitCheckout,
  expectMainJobToSurviveAKill,
  sharedDirectory,
  start,
  succeed,
} from '../package/programs.js';
import { tempDirectory } from '../support/stores.js';
import { bareProject, node, tarball, tool } from './support.js';

// Each flag here is one that docs/frameworks.md names. Where it is needed, the test shows that too.
const INSTALLERS = {
  npm: ['npm', 'install', '--no-audit'],
  'npm 12': [node, tool('npm12/bin/npm-cli.js'), 'install', '--no-audit'],
  'pnpm 10': [node, tool('pnpm/bin/pnpm.cjs'), 'add'],
  'pnpm 12': [node, tool('pnpm12/bin/pnpm.mjs'), 'add'],
};
type Installer = keyof typeof INSTALLERS;

const env = { npm_config_update_notifier: 'false', pnpm_config_update_notifier: 'false' };

async function install(installer: Installer, ...args: string[]) {
  const cwd = bareProject(tempDirectory(), 'package/app');
  const [command, ...verb] = INSTALLERS[installer];
  return { cwd, ...(await start(command, [...verb, '--prefer-offline', ...args], { cwd, env }).ended) };
}

async function expectToWork(installer: Installer, ...args: string[]): Promise<void> {
  const { cwd, code, output } = await install(installer, ...args);
  expect(code, output).toBe(0);
  await expectMainJobToSurviveAKill(cwd);
  expect(await succeed('node_modules/.bin/waitstate', ['list', '--store', 'store'], cwd)).toContain('digest');
}

async function expectRefusal(reason: string, installer: Installer, source: string): Promise<void> {
  expect(await install(installer, source)).toMatchObject({
    code: 1,
    output: expect.stringContaining(reason),
  });
}

describe('the tarball', () => {
  test.each(['npm 12', 'pnpm 10'] as const)(
    '%s needs no flag, though it runs no install script',
    (installer) => expectToWork(installer, tarball),
  );

  test('pnpm 12 needs --allow-build', async () => {
    await expectRefusal('ERR_PNPM_IGNORED_BUILDS', 'pnpm 12', tarball);
    await expectToWork('pnpm 12', '--allow-build=lmdb', '--allow-build=msgpackr-extract', tarball);
  });
});

describe('a git URL', () => {
  const repository = join(sharedDirectory(), 'repository');
  let url: string;

  beforeAll(async () => {
    const bare = await commitCheckout(repository);
    url = `${bare}#${(await succeed('git', ['rev-parse', 'HEAD'], repository)).trim()}`;
  });

  test('an earlier npm needs no flag', async ({ skip }) => {
    skip(Number.parseInt(await succeed('npm', ['--version'], repository), 10) >= 12);
    await expectToWork('npm', url);
  });

  test('npm 12 needs --allow-git', async () => {
    await expectRefusal('EALLOWGIT', 'npm 12', url);
    await expectToWork('npm 12', '--allow-git=root', url);
  });

  test('pnpm 10 needs --allow-build', async () => {
    await expectRefusal('ERR_PNPM_GIT_DEP_PREPARE_NOT_ALLOWED', 'pnpm 10', url);
    await expectToWork('pnpm 10', `--allow-build=waitstate@${url}`, url);
  });
});
