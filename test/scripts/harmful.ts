// A process whose script does harm of the kind that it is told to. See harm.test.ts.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { NonRetryableError, openEngine, workflow } from 'waitstate';
import { z } from 'zod';

const { path, harm, kills, isPaused } = JSON.parse(process.argv[2]);

const lookUp = async (run) => await run.step('look up', () => Promise.reject(new NonRetryableError('404')));

/** Node reports the rejection while the script is at `other`. */
async function handledLate(run, derive: (promise: Promise<unknown>) => Promise<unknown>) {
  const found = lookUp(run);
  const derived = derive(found);
  await found.catch(() => {});
  await run.step('other', () => nextTurn());
  await derived.catch(() => {});
}

async function killer(run) {
  await run.step('book', () => {}, { compensate() {} });
  if (kills) process.kill(process.pid, 'SIGKILL');
  await run.waitForApproval('ok', { schema: z.string() });
}

const scripts = {
  'an async helper': (run) => handledLate(run, async (found) => await found),
  'then and finally': (run) => handledLate(run, (found) => found.then(String).finally(() => {})),
  'Promise.any': (run) => handledLate(run, (found) => Promise.any([found])),
  'an error with it as the cause': (run) =>
    handledLate(run, (found) => found.catch((cause) => Promise.reject(new Error('wrapped', { cause })))),
  'a catch that throws another error': (run) =>
    handledLate(run, (found) => found.catch(({ message }) => Promise.reject(new Error(message)))),
  async 'a catch that throws another error once the script is over'(run) {
    void run.waitForSignal('never').catch(({ message }) => Promise.reject(new Error(message)));
    await run.step('other', () => {});
  },
  async 'a helper that is never awaited'(run) {
    void lookUp(run);
    await run.delay('nap', 1);
    await run.step('other', () => nextTurn());
  },
  async 'a helper whose wait outlasts the script'(run) {
    void (async () => await run.waitForSignal('never'))();
    await run.step('other', () => {});
  },
  async 'another rejection'(run) {
    await handledLate(run, async (found) => await found);
    void Promise.reject(new Error('not from a call'));
    await run.step('last', () => nextTurn());
  },
  killer,
};

const flow = workflow('harmful').script('think', (_, run) => scripts[harm](run));
const engine = await openEngine({ path, workflows: [flow], maxRecoveries: 3 });
if (harm !== 'killer') await engine.result(await engine.dispatch(flow, {}, { id: 'run' })).catch(() => {});
else if (kills) await engine.result('run').catch(() => {});
else
  await Promise.all([
    new Promise((resolve) => engine.on('waiting', resolve)),
    engine.dispatch(flow, {}, { id: 'run' }),
  ]);
if (isPaused) await engine.pause('run');
console.log((await engine.status('run')).status);
await engine.close();
process.disconnect();
