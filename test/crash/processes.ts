import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { bundled } from '../support/scripts.js';
import { tempDirectory } from '../support/stores.js';
import { eventually } from '../support/until.js';

const CALLS = ['dispatch', 'result', 'status', 'list', 'cancel', 'retry', 'snapshot'];

/** Runs a script of this folder in a real process, which is killed when the test ends. */
export function launch(script: string, argument: object) {
  const child = fork(bundled(new URL(script, import.meta.url)), [JSON.stringify(argument)], {
    cwd: new URL('../..', import.meta.url),
    execArgv: [],
    serialization: 'advanced',
    silent: true,
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'close').then(([code, signal]) => ({ code, signal, output }));
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(async () => void (await kill()));
  return { child, exited, kill };
}

/** The engine's calls, made in a worker. Those unanswered when it dies reject. */
async function startWorker(options: object) {
  const { child, exited, kill } = launch('worker.ts', options);
  const pending = new Map();
  const died = exited.then(({ output }) => Promise.reject(new Error(`The worker died. ${output}`)));
  const answer = (number) => Promise.race([new Promise((...settle) => pending.set(number, settle)), died]);
  child.on('message', ({ number, value, error }) => {
    const [resolve, reject] = pending.get(number);
    if (error) reject(Object.assign(new Error(error.message), error));
    else resolve(value);
  });
  const forward =
    (call) =>
    (...args) => {
      const number = pending.size;
      // A failed send means that the worker is dead, which `died` reports.
      child.send({ number, call, args }, () => {});
      return answer(number);
    };
  await answer(0);
  return { ...Object.fromEntries(CALLS.map((call) => [call, forward(call)])), exited, kill };
}

/** A store for one worker after another, and the log of every handler that they started. */
export function crashSite(engineOptions: object) {
  const directory = tempDirectory();
  const [path, log] = [join(directory, 'store'), join(directory, 'handlers.log')];
  writeFileSync(log, '');
  const entries = () =>
    readFileSync(log, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const labels = (id?: string) =>
    entries()
      .filter((entry) => id === undefined || entry.id === id)
      .map((entry) => entry.label);
  return {
    path,
    entries,
    labels,
    /** Handlers with a label in `hold` never return. The worker kills itself in its `dieAt`th handler. */
    start: (options: { hold?: string[]; dieAt?: number } = {}) =>
      startWorker({ ...engineOptions, ...options, path, log }),
    reached: (label: string) => eventually(() => expect(labels()).toContain(label)),
  };
}
