// Every accepted signal is given to the script once, in order, or is shown as unconsumed.
// For a long run: RUNS=5000 SEED=2 npx vitest run test/property/mail.test.ts
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createTestEngine } from 'waitstate/testing';
import { OpenCalls } from '../../src/engine/kinds/script/open-calls.js';
import { Mailboxes } from '../../src/store/mailboxes.js';
import { type Letter, Oracle, Outside, reader } from './mail-script.js';
import { durability, settings } from './settings.js';

const ID = 'run';
const NO_TIMEOUT = 0;

const oneOf = fc.constantFrom;
const listOf = (item, minLength: number, maxLength: number) =>
  fc.array(item, { minLength, maxLength, size: 'max' });

const wait = fc.record({
  name: oneOf('a', 'a', 'b'),
  lane: oneOf(undefined, undefined, 'x', 'y'),
  schemas: listOf(oneOf('none', 'none', 'sync', 'async'), 1, 2),
  onTimeout: oneOf(undefined, undefined, undefined, 'fail', 'continue'),
  asLoser: oneOf('aborted', 'aborted', 'kept'),
  hearsOutside: oneOf(false, false, true),
});

const pass = fc.record({
  before: oneOf('nothing', 'nothing', 'nothing', 'step', 'slow step', 'delay', 'failure', 'caught failure'),
  waits: fc.uniqueArray(wait, {
    minLength: 1,
    maxLength: 3,
    selector: ({ name, lane }) => `${name} ${lane}`,
  }),
  join: oneOf('race', 'race', 'race', 'all'),
  rival: oneOf('nothing', 'nothing', 'nothing', 'step', 'slow step', 'delay'),
});

const letter = fc.record({
  name: oneOf('a', 'a', 'a', 'b', 'b', 'added'),
  lane: oneOf('x', 'y'),
  isValid: oneOf(true, true, false),
});

const move = fc.record({
  act: fc.oneof(
    listOf(letter, 1, 4),
    oneOf('advance', 'advance', 'abort', 'pause', 'resume', 'resume', 'crash', 'restart', 'register'),
  ),
  /** How many turns of the event loop pass before the next move. */
  turns: oneOf('until idle', 'until idle', 'until idle', 0, 1, 3, 8),
});

const scenario = fc.record({
  durability,
  workingSet: oneOf(0, 100),
  passes: listOf(pass, 1, 10),
  moves: listOf(move, 1, 20),
});

async function play({ passes, moves, ...options }): Promise<void> {
  const oracle = new Oracle();
  const outside = new Outside();
  let deploys = 0;
  const code = () => reader(passes, deploys, oracle, outside);
  await using engine = await createTestEngine({
    ...options,
    workflows: [code()],
    maxRecoveries: 1000,
    idleTimeout: '1m',
  });
  const pending: Promise<unknown>[] = [];
  const inDoubt: Letter[] = [];

  function send(data: Letter): void {
    const { number, name, isValid } = data;
    const refused = ({ code, message }) => {
      if (code === 'engine_closed') inDoubt.push(data);
      else if (code !== 'already_finished' && (code !== 'invalid_input' || isValid))
        oracle.problems.push(message);
    };
    const sent = engine.signal(ID, name, data, { idempotencyKey: `${number}` });
    pending.push(sent.then(() => oracle.accepted.add(number), refused));
  }

  function steer(call: 'pause' | 'resume'): void {
    const refused = ({ code, message }) =>
      code === 'engine_closed' || code === 'already_finished' || oracle.problems.push(message);
    pending.push(engine[call](ID).catch(refused));
  }

  async function crash(): Promise<void> {
    await engine.crash({ workflows: [code()] });
    await Promise.all(pending.splice(0));
    for (const data of inDoubt.splice(0)) {
      oracle.resent.add(data.number);
      send(data);
    }
  }

  async function settle() {
    await Promise.all(pending.splice(0));
    await engine.runUntilIdle();
    const run = await engine.status(ID);
    const { status, state, error, unconsumedSignals } = run;
    if (status === 'completed') oracle.check(state.given as number[], unconsumedSignals);
    else if (status === 'failed') {
      expect(error.message).toContain('broken');
      outside.mendedBefore = Math.max(outside.mendedBefore, outside.lastFailure + 1);
      await engine.retry(ID);
      return settle();
    } else if (status !== 'paused') oracle.check(oracle.latest.given, unconsumedSignals, oracle.latest.open);
    return run;
  }

  const acts = {
    advance: () => engine.advance('2s'),
    abort: () => outside.abortAll(),
    pause: () => steer('pause'),
    resume: () => steer('resume'),
    crash,
    restart() {
      deploys++;
      return crash();
    },
    register() {
      deploys++;
      return engine.register(code());
    },
  };

  await engine.dispatch('reader', {}, { id: ID });
  for (const { act, turns } of moves) {
    if (typeof act === 'string') await acts[act]();
    else
      for (const fields of act) {
        oracle.sent.push({ ...fields, number: oracle.sent.length, checks: 0 });
        send(oracle.sent.at(-1));
      }
    if (turns === 'until idle') await settle();
    else for (let turn = 0; turn < turns; turn++) await nextTurn();
  }
  steer('resume');
  // The last word is that of a replay from what is on disk.
  if ((await settle()).status === 'completed') return;
  await crash();
  for (let status = ''; status !== 'completed'; ) {
    // New code may lead the run to a failure first.
    const refusal = await engine.signal(ID, 'end').catch(({ code }) => code);
    ({ status } = await settle());
    if (refusal) expect(refusal).toBe('already_finished');
    else expect(status).toBe('completed');
  }
}

test(
  'every accepted signal is given to the script once and in order, or is shown as unconsumed',
  () => fc.assert(fc.asyncProperty(scenario, play), settings(100)),
  NO_TIMEOUT,
);

const { withdraw } = OpenCalls.prototype;

test.each([
  [
    'a decided wait that ignores its abort',
    /was lost/,
    () =>
      vi.spyOn(OpenCalls.prototype, 'withdraw').mockImplementation(function (call) {
        if (!call.decision) withdraw.call(this, call);
      }),
  ],
  [
    'a retry that puts no signal back',
    /was lost/,
    () => vi.spyOn(Mailboxes.prototype, 'putBack').mockReturnValue(),
  ],
  [
    'a signal that is left in the mailbox',
    /was given twice/,
    () => vi.spyOn(Mailboxes.prototype, 'remove').mockReturnValue(),
  ],
  [
    'a mailbox that is read from its end',
    /overtook/,
    () => {
      const { of } = Mailboxes.prototype;
      return vi.spyOn(Mailboxes.prototype, 'of').mockImplementation(function (...args) {
        return [...of.apply(this, args)].reverse();
      });
    },
  ],
  [
    'a wait that overlooks the signals which came before it',
    /is held while/,
    () => vi.spyOn(Mailboxes.prototype, 'of').mockReturnValue([]),
  ],
])('it catches %s', async (_, symptom, plant) => {
  const bug = plant();
  onTestFinished(() => bug.mockRestore());
  for (const one of fc.sample(scenario, { seed: 1, numRuns: 300 })) {
    const message = await play(one).catch((error) => error.message);
    if (!symptom.test(message ?? '')) continue;
    bug.mockRestore();
    return play(one);
  }
  throw new Error('No scenario found the bug.');
});
