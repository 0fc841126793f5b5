import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { TestContext } from 'vitest';
import { bundled } from '../support/scripts.js';
import { tempDirectory } from '../support/stores.js';

/** Runs a command that the test cannot do without, and skips the test, saying why, if it fails here. */
export function runOrSkip({ skip }: TestContext, command: string, ...args: string[]): void {
  const { status, error, stderr } = spawnSync(command, args, { encoding: 'utf8' });
  // Only a tool that is absent: one that the system forbids, such as mount, still skips.
  if (error && process.env.REQUIRE_FAULT_TOOLS) throw error;
  skip(status !== 0, `${command} is not usable here: ${error?.message ?? stderr.trim()}`);
}

/** Runs a script to its end, under strace if there are options for it. Rejects unless it exits with 0. */
export async function runScript(script: URL, argument: object, straceOptions?: string[]): Promise<string> {
  const node = [process.execPath, bundled(script), JSON.stringify(argument)];
  const [command, ...args] = straceOptions ? ['strace', '-f', '-qq', ...straceOptions, ...node] : node;
  const options = { cwd: new URL('../..', import.meta.url), timeout: 110_000 };
  return (await promisify(execFile)(command, args, options)).stdout;
}

export function namedPipe(context: TestContext): string {
  const path = join(tempDirectory(), 'pipe');
  runOrSkip(context, 'mkfifo', path);
  return path;
}
