import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildCommit } from './build.js';

const CHILD = new URL('child.js', import.meta.url);
const interruption = new AbortController();

/** The options of `isolate` for work that must fit a small heap, whatever the size of the store. */
export const CAPPED = { heapMb: 256 };

/** A signal fails the measurement before it ends the process, so servers and directories are cleared away. */
export async function unwindOnSignals(measure) {
  const interrupt = () => interruption.abort();
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    return await measure();
  } finally {
    if (interruption.signal.aborted) process.exit(130);
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

export async function withDirectory(use) {
  const directory = mkdtempSync(join(tmpdir(), 'waitstate-bench-'));
  try {
    return await use(directory);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/**
 * Calls a probe, named `file/export`, in a fresh process with an empty directory, and gives its figures.
 * With `commit`, the process loads the package as it was then, and so do those that it starts.
 */
export function isolate(
  probe,
  parameters,
  { nodeOptions = [], timeoutMs, heapMb, commit = process.env.WAITSTATE_BENCH_COMMIT } = {},
) {
  if (commit) buildCommit(commit);
  const flags = heapMb ? [...nodeOptions, `--max-old-space-size=${heapMb}`] : nodeOptions;
  return withDirectory(async (directory) => {
    const child = fork(CHILD, [probe, JSON.stringify({ directory, ...parameters })], {
      execArgv: ['--expose-gc', '--disable-warning=ExperimentalWarning', '--no-deprecation', ...flags],
      env: { ...process.env, NODE_ENV: 'production', WAITSTATE_BENCH_COMMIT: commit },
      stdio: ['ignore', process.stderr, 'inherit', 'ipc'],
      timeout: timeoutMs,
      signal: interruption.signal,
      killSignal: 'SIGKILL',
    });
    let outcome;
    child.on('message', (message) => {
      outcome = message;
    });
    const [code, signal] = await once(child, 'close');
    if (outcome?.figures) return outcome.figures;
    const ending = child.killed
      ? `took over ${timeoutMs / 1000} s`
      : `ended with ${signal ?? `code ${code}`}`;
    throw new Error(outcome?.error ?? `${probe} ${ending}`);
  });
}
