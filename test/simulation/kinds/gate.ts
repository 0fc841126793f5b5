import assert from 'node:assert/strict';
import type { Client } from '../client.js';
import type { SavedRun } from '../saved-run.js';
import type { StepSpec } from '../scenario.js';
import type { Kind, Visit } from './kind.js';
import {
  checkTimedOut,
  generateTiming,
  latestTimeout,
  noteCall,
  type Timed,
  timelyCallsTo,
} from './timing.js';

export const METHODS = { approval: 'waitForApproval', input: 'waitForInput', decision: 'waitForDecision' };

type GateSpec = Timed & { readonly gate: keyof typeof METHODS };

/** An answer's data says what the call was, and which key it had. */
interface Answer {
  readonly call: 'approve' | 'reject' | 'submitInput';
  readonly step: string;
  readonly key: string;
  readonly sentAt: number;
}

export const gate: Kind<GateSpec> = {
  generate: (random, place) => ({
    gate: random.pick(['approval', 'approval', 'input', 'decision']),
    timing: generateTiming(random, place),
  }),

  append: (builder, { name, gate, timing }) => builder[METHODS[gate]]({ name, resultKey: name, ...timing }),

  // Two people at once, or one who clicks twice or sends an old answer again.
  poke(client, run, step) {
    const { random } = client.world;
    for (const _ of random.list(1, 2, () => {}))
      answer(client, run, step, `key ${random.int(0, 4)}`, random.chance(0.3));
  },

  nudge: (client, { run, step }) => answer(client, run, step, `nudge ${run.timeline.length}`, false),

  completed(visit) {
    const { run, step } = visit;
    const result = run.state[step.name];
    if (result === undefined) return checkUnanswered(visit, 'continue');
    const given: Answer = step.gate === 'decision' ? result.data : result;
    if (step.gate === 'decision') assert.equal(result.outcome === 'rejected', given.call === 'reject');
    else assert.notEqual(given.call, 'reject', 'it went on after a rejection');
    checkAnswer(visit, given);
  },

  failed(visit, { code, data }) {
    if (code === 'wait_timeout') return checkUnanswered(visit, 'fail');
    assert.deepEqual([code, visit.step.gate, (data as Answer).call], ['rejected', 'approval', 'reject']);
    checkAnswer(visit, data as Answer);
  },
};

function checkUnanswered(visit: Visit<GateSpec>, onTimeout: 'fail' | 'continue'): void {
  checkTimedOut(visit, onTimeout);
  assert.equal(answeredAt(visit), undefined, 'it timed out, though it was answered');
  assert.equal(timelyCallsTo(visit).size, 0, 'it timed out, though a call came in time');
}

function checkAnswer(visit: Visit<GateSpec>, { step, key, sentAt }: Answer): void {
  const { world, run } = visit;
  assert.equal(step, visit.step.name, 'it took the answer to another gate');
  assert.ok(
    answeredAt(visit, true) !== undefined && sentAt <= latestTimeout(visit),
    'it was not answered in time',
  );
  if ((answeredAt(visit, true) as number) > latestTimeout(visit))
    world.count('a call counted after its time was up');
  assert.ok(world.isFirst(`${run.path} took ${key}`), 'one idempotency key answered twice');
}

function answeredAt({ run, step, parkedAt = Infinity, leftAt }: Visit<GateSpec>, atOnce = false) {
  // An answer in the very millisecond that it parked may have been to the visit before.
  const isDuring = (at: number) => at <= leftAt && (at > parkedAt || (atOnce && at === parkedAt));
  return run.events('answered').find(([, at, name]) => name === step.name && isDuring(at))?.[1];
}

export function answer(client: Client, run: SavedRun, step: StepSpec, key: string, rejects: boolean): void {
  if (client.mayBeReplaced(run)) return;
  const call = step.gate === 'input' ? 'submitInput' : rejects ? 'reject' : 'approve';
  const { world } = client;
  const data: Answer = { call, step: step.name, key, sentAt: world.clock.now };
  if (world.isFirst(`${run.path} was sent ${key}`)) noteCall(world, run, step.name, 'answer');
  const sent = client.send(() => client.engine[call](run.id, data, { step: step.name, idempotencyKey: key }));
  client.call(`${call} ${run.id} ${key}`, sent, ['not_waiting', 'unknown_run'], () => {
    const keys = client.world.answerKeys.get(run.path) ?? new Set();
    client.world.answerKeys.set(run.path, keys.add(key));
    assert.ok(client.now(run).count('answered') >= keys.size, 'it was acknowledged, but is not on disk');
  });
}
