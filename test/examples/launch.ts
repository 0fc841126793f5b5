import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { root, start } from '../package/programs.js';

export const LISTENING = /Listening on (http:\S+)\n/;

/** Starts an example as its header says to, by default on a free port, and with its store in `store`. */
export function launch(example: string, store: string, rest: string[] = [], port = '0') {
  const args = ['--import', import.meta.resolve('tsx'), join(root, 'examples', example), ...rest];
  const env = { PORT: port, STORE: store, TSX_TSCONFIG_PATH: join(root, 'tsconfig.json') };
  const program = start(process.execPath, args, { cwd: store, env });
  onTestFinished(async () => {
    program.child.kill('SIGKILL');
    await program.ended;
  });
  return program;
}

export async function addressOf(program: { output: string }): Promise<string> {
  await vi.waitFor(() => expect(program.output).toMatch(LISTENING), { timeout: 100_000 });
  return LISTENING.exec(program.output)[1];
}
