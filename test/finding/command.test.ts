import { expect, test } from 'vitest';
import { begin, cliSite, waitstate } from '../cli/support.js';
import { testEngine } from '../support/engines.js';
import { tempDirectory } from '../support/stores.js';
import { until } from '../support/until.js';
import { flaky, follower, held, planner } from './support.js';

test('tags are given, shown as text, and found with every other filter', async () => {
  const { engine, cli, json } = await cliSite(planner, follower, flaky().flow);
  await cli(
    'dispatch',
    'planner',
    '--id',
    'p',
    '--input',
    '{"items":[{}]}',
    '--tag',
    'a=b=c',
    '--tag',
    'note=\u001b[31m',
  );
  const [child] = (await engine.result('p')).ids;
  await until(engine, await engine.dispatch('flaky', {}, { id: 'Bad' }), 'failed');
  await engine.result(await engine.dispatch(follower, { on: ['p'] }, { id: 'f' }));
  expect((await cli('status', 'p')).out).toMatch(/Tag +a=b=c\nTag +note=\\u001b\[31m\n[\s\S]*Finished/);

  for (const [flags, ids] of [
    ['--tag a=b=c', [child, 'p']],
    ['--tag a=b=c --tag other=', []],
    ['--parent-id p', [child]],
    ['--depends-on p', ['f']],
    ['--dependency-of f', ['p']],
    ['--id-contains bad --workflow flaky', ['Bad']],
    ['--wait-type approval,signal', [child]],
    ['--error-code step_failed', ['Bad']],
    ['--created-after 2020-02-29 --finished-after 12h', ['f', 'Bad', 'p']],
    ['--created-before 12h', []],
    ['--finished-before 2999-01-01T00:00+01:00 --status failed', ['Bad']],
  ])
    expect(
      (await json('list', ...flags.split(' '))).runs.map(({ id }) => id),
      flags,
    ).toEqual(ids);
  expect(
    (await cli('list', '--tag', 'a=b=c', '--created-after', '2020-01-01 02:00', '--limit', '1')).err,
  ).toContain("list --tag 'a=b=c' --created-after 2020-01-01T02:00:00.000Z --limit 1 --cursor");
});

test.each([
  ['list --created-after 2026-02-30', '--created-after must be a day'],
  ['list --created-after 2026', '--created-after must be a day'],
  ['list --finished-before 2026-12-01T25:00', '--finished-before must be a day'],
  ['list --created-after 1M', 'could mean minutes or months'],
  ['list --tag a', '--tag must be key=value'],
  ['list --tag a=1 --tag a=2', 'gives "a" twice'],
])('%s is a mistake', async (line, message) => {
  expect(await waitstate('--store', 'unread', ...line.split(' '))).toMatchObject({
    code: 2,
    err: expect.stringContaining(message),
  });
});

test('a bulk verb shows the count and asks first, unless --yes', async () => {
  const { flow } = flaky();
  const { path, engine, cli, json } = await cliSite(flow, held);
  for (const id of ['a', 'b']) await engine.dispatch(held, {}, { id });
  await until(engine, await engine.dispatch(flow), 'failed');
  expect(await cli('cancel-many', '--yes')).toMatchObject({
    code: 2,
    err: expect.stringContaining('Say which runs'),
  });
  const answering = (stdin: string) =>
    begin(['--store', path, 'cancel-many', '--workflow', 'held'], { stdin }).ended;
  for (const stdin of ['', 'n\n', 'yesterday\n'])
    expect(await answering(stdin)).toMatchObject({ code: 1, err: '2 runs match. Cancel them? [y/N] \n' });
  expect((await cli('cancel-many', '--workflow', 'held', '--dry-run', '--yes')).out).toBe(
    '2 runs match. Nothing changed.\n',
  );
  expect(await answering('Y\n')).toMatchObject({ code: 0, out: '2 runs match. Cancelled 2 runs.\n' });
  expect(await answering('yes')).toMatchObject({
    err: '2 runs match. It would skip 2 runs. Cancel the rest? [y/N] \n',
    out: expect.stringMatching(
      /^2 runs match. Nothing changed. Skipped 2 runs.\n( {2}".+": already_finished\n){2}$/,
    ),
  });
  expect(await json('retry-many', '--status', 'failed', '--yes')).toEqual({
    matched: 1,
    changed: 1,
    alsoChanged: 0,
    skipped: 0,
    refusals: [],
    queued: false,
  });
  await engine.close();
  expect((await cli('retry-many', '--workflow', 'flaky', '--yes')).out).toContain(
    '1 run matches. Queued only',
  );
});

test('a bulk verb tells of the other runs that it changes, and of those that it skips', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: [planner] });
  await engine.result(await engine.dispatch(planner, { items: [{}, {}] }, { id: 'p' }));
  const say = async (flag: string) =>
    (await waitstate('--store', path, 'cancel-many', '--workflow', 'planner', '--descendants', flag)).out;
  expect(await say('--dry-run')).toBe(
    '1 run matches. Nothing changed. It would also change 2 other runs. It would skip 1 run.\n  "p": already_finished\n',
  );
  expect(await say('--yes')).toBe(
    '1 run matches. Cancelled 0 runs. Also changed 2 other runs. Skipped 1 run.\n  "p": already_finished\n',
  );
});

test('steering verbs say when nothing changed', async () => {
  const path = tempDirectory();
  const engine = await testEngine({ path, workflows: [planner], queues: { q: {} } });
  await engine.result(await engine.dispatch(planner, { items: [{}] }, { id: 'p' }));
  const say = async (line: string) => {
    const { out, err } = await waitstate('--store', path, ...line.split(' '));
    return out + err;
  };
  for (const [line, reason] of [
    ['dispatch held --id h', 'run "h" exists already'],
    ['pause h', 'run "h" is paused already'],
    ['resume h', 'run "h" is not paused'],
    ['signal h other --idempotency-key k', 'run "h" has had a command with this idempotency key'],
    ['cancel p --descendants', 'run "p" has finished, and no run below it is unfinished'],
    ['pause-queue q', 'queue "q" is paused already'],
    ['resume-queue q', 'queue "q" is not paused'],
  ]) {
    expect(await say(line)).not.toContain('Nothing changed');
    expect(await say(line)).toContain(`Nothing changed: ${reason}.\n`);
  }
});
