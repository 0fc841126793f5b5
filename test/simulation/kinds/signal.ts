import assert from 'node:assert/strict';
import type { Client } from '../client.js';
import { arrivalsOf, SIGNAL_NAMES } from '../laws/mail.js';
import type { SavedRun } from '../saved-run.js';
import type { Kind, Visit } from './kind.js';
import { generateMode, type ModeSpec, needed } from './modes.js';
import {
  checkTimedOut,
  earliestTimeout,
  generateTiming,
  latestTimeout,
  noteCall,
  type Timed,
  timelyCallsTo,
} from './timing.js';

interface SignalSpec extends Timed {
  readonly names: string[];
  readonly wanted: ModeSpec;
}

/** That each signal is consumed once, and in turn, is a law of its own. */
export const signal: Kind<SignalSpec> = {
  generate(random, place) {
    const names = random.chance(0.5) ? SIGNAL_NAMES : [random.pick(SIGNAL_NAMES)];
    return { names, wanted: generateMode(random, names.length), timing: generateTiming(random, place) };
  },

  append: (builder, { name, names, wanted, timing }) =>
    builder.waitForSignals(names, { name, resultKey: name, ...wanted, ...timing }),

  poke(client, run, { names }) {
    if (client.mayBeReplaced(run)) return;
    const { random } = client.world;
    const name = random.pick(names);
    const next = arrivalsOf(run, name).length;
    if (run.current?.step.names?.includes(name)) noteCall(client.world, run, run.current.step.name, name);
    send(client, run, name, next);
    // A repeat, of that one or of one that the run has had.
    if (random.chance(0.4)) send(client, run, name, random.int(0, next));
  },

  nudge(client, { run, step }) {
    const lacking = step.names.filter((name) => !run.mail[name]);
    if (step.names.length - lacking.length < needed(step.wanted, step.names.length))
      send(client, run, lacking[0], arrivalsOf(run, lacking[0]).length);
  },

  completed(visit) {
    const { world, run, step } = visit;
    const taken = Object.entries<number>(run.state[step.name]);
    if (taken.length < needed(step.wanted, step.names.length))
      checkTooFewInTime(
        visit,
        'continue',
        taken.map(([name]) => name),
      );
    if (step.wanted.mode === 'any') assert.ok(taken.length <= 1);
    for (const [name, number] of taken) {
      const cameAt = world.sentAt.get(`${run.path} ${name} ${number}`) as number;
      assert.ok(
        step.names.includes(name) && cameAt <= latestTimeout(visit),
        `${name} came after the timeout`,
      );
      if (cameAt < visit.enteredAt) world.count('an early signal was kept');
    }
  },

  failed(visit, { code }) {
    assert.equal(code, 'wait_timeout');
    checkTooFewInTime(
      visit,
      'fail',
      visit.step.names.filter((name) => isHeldInTime(visit, name)),
    );
  },
};

function checkTooFewInTime(visit: Visit<SignalSpec>, onTimeout: 'fail' | 'continue', held: string[]): void {
  const { names, wanted } = visit.step;
  checkTimedOut(visit, onTimeout);
  const inTime = new Set([...held, ...timelyCallsTo(visit)]);
  assert.ok(inTime.size < needed(wanted, names.length), 'it timed out, though a call came in time');
}

function isHeldInTime(visit: Visit<SignalSpec>, name: string): boolean {
  const oldest = visit.run.mail[name]?.[0];
  return oldest !== undefined && arrivalsOf(visit.run, name)[oldest] < earliestTimeout(visit);
}

export function send(client: Client, run: SavedRun, name: string, number: number): void {
  if (client.mayBeReplaced(run)) return;
  const { sentAt, clock } = client.world;
  const key = `${name} ${number}`;
  if (!sentAt.has(`${run.path} ${key}`)) sentAt.set(`${run.path} ${key}`, clock.now);
  const call = client.send(() => client.engine.signal(run.id, name, number, { idempotencyKey: key }));
  client.call(`signal ${run.id} ${name} ${number}`, call, ['already_finished', 'unknown_run'], () =>
    assert.ok(
      client.reached(run).some((one) => arrivalsOf(one, name).length > number),
      'it was acknowledged, but is not on disk',
    ),
  );
}
