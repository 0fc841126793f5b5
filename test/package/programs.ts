import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, expect } from 'vitest';
import { copyCheckout, root, userEnvironment } from './checkout.js';

export { copyCheckout, lendDependencies, root, writeFiles } from './checkout.js';
export const tsc = join(root, 'node_modules/typescript/bin/tsc');

/** Starts a program. `output` is all that it has printed so far. */
export function start(command: string, args: string[], { env, ...options }: SpawnOptions) {
  const child = spawn(command, args, {
    ...options,
    env: { ...userEnvironment, NO_COLOR: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 280_000,
    killSignal: 'SIGKILL',
  });
  const program = {
    child,
    output: '',
    ended: once(child, 'close').then(([code]) => ({ code, output: program.output })),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (chunk) => (program.output += chunk));
  }
  return program;
}

/** The output of a program that must exit with 0. */
export async function succeed(command: string, args: string[], cwd: string): Promise<string> {
  const { code, output } = await start(command, args, { cwd }).ended;
  expect(code, `${command} ${args.join(' ')}\n${output}`).toBe(0);
  return output;
}

/** A directory for all the tests of a file. Call it at the top level. */
export function sharedDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), 'waitstate-test-'));
  afterAll(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** Makes a repository of the working tree, and gives its git URL. */
export async function commitCheckout(repository: string): Promise<string> {
  copyCheckout(repository);
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];
  const git = (...args: string[]) =>
    succeed('git', [...settings.flatMap((setting) => ['-c', setting]), ...args], repository);
  await git('init');
  await git('add', '.');
  await git('commit', '--message', 'The working tree');
  return `git+${pathToFileURL(repository)}`;
}

/** Runs app/job.mjs, or a bundle of it, to its kill and then to its end. */
export async function expectMainJobToSurviveAKill(app: string, job = 'job.mjs'): Promise<void> {
  expect(await start(process.execPath, [job], { cwd: app }).ended).toEqual({ code: null, output: '' });
  expect(await succeed(process.execPath, [job, 'finish'], app)).toBe('14\n');
}
