import { expect, test, vi } from 'vitest';
import { workflow } from 'waitstate';
import { createActor, fromTransition } from 'xstate';
import { createSupervisorMachine } from '../../machines/supervisor.js';

const wait = workflow('w').waitForWorkflows('ids', { name: 'w' }).machine;
const job = workflow('job').step('work', () => {}).machine;

/** A supervisor with an outbox in memory. */
function supervise() {
  const posted = [];
  const mail = [];
  const waiters = new Map();
  const machine = createSupervisorMachine({
    isAwaited: (id) => id !== 'unawaited',
    post(id, outcome) {
      posted.push(`${id} ${outcome}`);
      for (const waiter of waiters.get(id) ?? []) mail.push({ waiter, outcome });
    },
  });
  const supervisor = createActor(machine, { systemId: 'supervisor' }).start();
  return {
    machine,
    supervisor,
    posted,
    waiters,
    start: (id, logic = job) => createActor(logic, { parent: supervisor, id }).start(),
    deliver: () => supervisor.send({ type: 'deliver', ...mail.shift() }),
    mail,
  };
}

function listener() {
  const actor = createActor(fromTransition((heard, { type }) => [...heard, type], [])).start();
  return { actor, heard: () => actor.getSnapshot().context };
}

test.each([
  ['completed', ['step.succeeded'], ['dependency.completed']],
  ['failed', ['step.failed'], ['dependency.failed']],
  ['cancelled', ['cancel'], ['dependency.failed']],
  ['retried', ['step.failed', 'retry'], ['dependency.failed', 'dependency.retried']],
])('a %s run is posted under its id, and its waiter is told', (outcome, events, messages) => {
  const { start, deliver, waiters, posted } = supervise();
  const { actor, heard } = listener();
  const id = 'xstate.done.actor.#odd.*';
  waiters.set(id, [actor]);
  const run = start(id);
  for (const type of events) {
    run.send({ type, step: 'work' });
    deliver();
  }
  expect(posted).toHaveLength(events.length);
  expect(posted.at(-1)).toBe(`${id} ${outcome}`);
  expect(heard()).toEqual(messages);
});

test('it tells one waiter for each `deliver`', () => {
  const { start, deliver, waiters } = supervise();
  const [first, last] = [listener(), listener()];
  waiters.set('a', [first.actor, last.actor]);
  const seen = () => [first.heard().length, last.heard().length];
  start('a').send({ type: 'step.succeeded' });
  const history = [seen()];
  for (let count = 0; count < 2; count++) {
    deliver();
    history.push(seen());
  }
  expect(history).toEqual([
    [0, 0],
    [1, 0],
    [1, 1],
  ]);
});

test('the finish of a run that nobody waits for is not posted', () => {
  const { start, posted } = supervise();
  for (const id of ['unawaited', 'a']) start(id).send({ type: 'step.succeeded' });
  expect(posted).toEqual(['a completed']);
});

test('releasing a run stops its actor and posts nothing, even if the run has failed', () => {
  const { supervisor, start, posted } = supervise();
  const runs = [start('parked'), start('broken')];
  runs[1].send({ type: 'step.failed' });
  for (const run of runs) supervisor.send({ type: 'release', run });
  expect(runs.map((run) => run.getSnapshot().status)).toEqual(['stopped', 'stopped']);
  expect(posted).toEqual(['broken failed']);
});

test('a failure runs down a chain of 3,000 waiters without growing the stack', () => {
  const { start, deliver, waiters, posted, mail } = supervise();
  for (let index = 1; index <= 3000; index++) {
    const run = start(`${index}`, wait);
    run.send({ type: 'tally.counted', tally: { total: 1, needed: 1, succeeded: 0, failed: 0 } });
    run.subscribe(({ value }) => value.w === 'unmet' && run.send({ type: 'step.failed' }));
    waiters.set(`${index - 1}`, [run]);
  }
  start('0').send({ type: 'step.failed' });
  while (mail.length > 0) deliver();
  expect(posted).toHaveLength(3001);
  expect(posted.at(-1)).toBe('3000 failed');
});

test('it keeps nothing for a run that has finished', () => {
  const { machine, supervisor, start } = supervise();
  // A state node caches its lookup for each event type, for as long as the machine lives.
  const lookUp = vi.spyOn(machine.states.routing.transitions, 'get');
  for (const id of ['a', 'b', 'c']) start(id).send({ type: 'step.succeeded' });
  expect(lookUp.mock.calls).toEqual([['run.changed']]);
  expect(supervisor.getSnapshot().children).toEqual({});
});
