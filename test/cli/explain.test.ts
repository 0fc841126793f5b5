import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { commandLine } from '../../src/operator/text.js';
import { Gate } from '../support/gates.js';
import { defineJobs } from '../support/jobs.js';
import { eventually, failure, until } from '../support/until.js';
import { cliSite, waitstate } from './support.js';

const waiter = workflow('waiter').waitForWorkflows('ids');
const AWKWARD = ['it\'s $HOME `x` "y"; *', '--json', '注文 1'];

/** The arguments that a real shell would pass. */
function wordsOf(line: string): string[] {
  const script = `waitstate() { printf '%s\\0' "$@"; }; ${line}`;
  return execFileSync('bash', ['-c', script], { encoding: 'utf8' }).split('\0').slice(0, -1);
}

async function followAdvice(cli, id: string) {
  const lastLine = (await cli('explain', id)).out.trimEnd().split('\n').at(-1);
  expect(await waitstate(...wordsOf(lastLine))).toMatchObject({ code: 0, err: '' });
}

test.each(AWKWARD)('the suggested commands, run by a shell, finish a run held up by %s', async (id) => {
  const held = workflow('held').waitForApproval({ name: "-it's\n\u001b" }).waitForSignal('-go on');
  const { engine, cli } = await cliSite(held, waiter);
  await engine.pause(await engine.dispatch(held, {}, { id }));
  await engine.dispatch(waiter, { ids: [await engine.dispatch(waiter, { ids: [id] })] }, { id: 'top' });
  for (const _ of ['resume', 'approve', 'signal']) await followAdvice(cli, 'top');
  await until(engine, 'top', 'completed');
  expect((await cli('explain', 'top')).out).toBe('top (waiter, completed)\nIt has completed.\n');
});

test('a failure upstream is shown as a tree, and the suggested retry mends it', async () => {
  const { job, jobsOn } = defineJobs();
  const { engine, cli, path } = await cliSite(job, waiter);
  const jobs = jobsOn(engine);
  await jobs.start('leaf');
  await engine.dispatch(waiter, { ids: ['leaf'] }, { id: 'top' });
  await jobs.fail('leaf');
  await failure(engine, 'top');
  expect((await cli('explain', 'top')).out.split('\n').slice(2)).toEqual([
    '└─ leaf (job, failed, at work)',
    '   It failed with step_failed: leaf broke',
    '',
    'Once the cause is put right, retry it, with the failed runs upstream:',
    `  ${commandLine('retry', ['top'], { dependencies: true, store: path })}`,
    '',
  ]);
  await followAdvice(cli, 'top');
  await jobs.complete('leaf');
  await until(engine, 'top', 'completed');
});

test('the advice fits the cause', async () => {
  const [form, nap] = [workflow('form').waitForInput(), workflow('nap').delay('1 day')];
  const { engine, json } = await cliSite(form, nap, waiter);
  const advice = async (id: string) =>
    (await json('explain', id)).advice.map(({ text, command }) => command?.split(' --store')[0] ?? text);
  await engine.dispatch(form, {}, { id: 'form' });
  expect(await advice('form')).toEqual([
    expect.stringMatching(/^waitstate submit form --step \S+ --data JSON$/),
  ]);
  await engine.dispatch(nap, {}, { id: 'nap' });
  expect(await advice('nap')).toEqual(['waitstate cancel nap']);
  await engine.dispatch(waiter, { ids: ['absent'] }, { id: 'early' });
  expect(await advice('early')).toEqual(['waitstate dispatch WORKFLOW --id absent', 'waitstate retry early']);
  await engine.dispatch(waiter, { ids: ['nap'] }, { id: 'late' });
  await engine.cancel('nap');
  await failure(engine, 'late');
  expect(await advice('late')).toEqual(['waitstate rerun nap --dependents']);
});

test('a run that hangs, or whose undo fails, is not said to need nothing', async () => {
  const gate = new Gate();
  const compensate = () => Promise.reject(new Error('refunds are down'));
  const stuck = workflow('stuck').step('call', gate.handler);
  const saga = workflow('saga')
    .step('book', () => {}, { compensate, backoff: '1 day' })
    .waitForApproval();
  const { engine, json } = await cliSite(stuck, saga);
  await engine.dispatch(stuck, {}, { id: 'stuck' });
  await gate.reached();
  expect((await json('explain', 'stuck')).advice[0].text).toMatch(/hangs needs a timeout/);
  await until(engine, await engine.dispatch(saga, {}, { id: 'saga' }), 'waiting_for_signal');
  await engine.cancel('saga');
  await eventually(async () =>
    expect((await json('explain', 'saga')).advice).toEqual([{ text: expect.stringMatching(/^Put right/) }]),
  );
});
