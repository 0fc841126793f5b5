import assert from 'node:assert/strict';
import type { RunError } from '../../../src/contract/errors.js';
import type { OpenCall } from '../../../src/rules/script/calls.js';
import type { Client } from '../client.js';
import { generateConduct, generatePolicy, generateUndo } from '../conduct.js';
import { childPath } from '../course.js';
import { arrivalsOf } from '../laws/mail.js';
import type { Random } from '../random.js';
import type { SavedRun } from '../saved-run.js';
import type { StepSpec } from '../scenario.js';
import { child } from './child.js';
import { checkWaitFailed, checkWaitMet } from './dependencies.js';
import { answer, METHODS } from './gate.js';
import type { Build, Place, Untyped, Visit } from './kind.js';
import { generateMode } from './modes.js';
import { send } from './signal.js';
import { checkChildIsLost } from './start.js';
import { checkTimedOut, earliestTimeout, generateTiming } from './timing.js';

/** A call is described as the declared step of its kind would be. Its children's indexes begin at `firstChild`. */
export interface CallSpec extends StepSpec {
  readonly firstChild: number;
}

/** One pass of a script's code. */
export interface Caller {
  readonly run: Untyped;
  readonly state: Untyped;
  readonly build: Build;
  /** What its earlier calls gave, by name. */
  readonly results: Record<string, Untyped>;
  childInput(call: CallSpec, index: number): object;
}

/** A call that has ended. `step` is the call, and `stay` the visit to its script. */
export interface EndedCall extends Visit<CallSpec> {
  readonly stay: Visit<unknown>;
}

interface CallKind {
  /** `earlierSteps` are the calls before it in its branch. */
  generate(random: Random, place: Place): object | undefined;
  make(call: CallSpec, caller: Caller): Promise<unknown>;
  poke?(client: Client, run: SavedRun, call: CallSpec): void;
  /** What the outside world must do for a wait that is open when all has come to rest. */
  nudge?(client: Client, run: SavedRun, call: CallSpec, open: OpenCall): void;
  completed(ended: EndedCall, value: Untyped): void;
  failed(ended: EndedCall, error: RunError): void;
}

export function childrenOf({ world, run, step, stay }: Pick<EndedCall, 'world' | 'run' | 'step' | 'stay'>) {
  return Array.from({ length: step.count ?? 1 }, (_, index) =>
    world.history.byPath(childPath(run.path, stay, step.firstChild + index)),
  );
}

function childIds(ended: EndedCall): string[] {
  return childrenOf(ended).map((one) => one?.id ?? assert.fail('a child was not saved with its call'));
}

function awaitedIds(ended: EndedCall): string[] {
  return ended.step.ids ?? childIds({ ...ended, step: ended.step.started });
}

function undoOf(call: CallSpec, { build, state }: Caller) {
  return call.undo && ((value, context) => build.compensate(call, value)(state, context));
}

function checkUnsignalled(ended: EndedCall, onTimeout: 'fail' | 'continue'): void {
  const { run, step } = ended;
  checkTimedOut(ended, onTimeout);
  const cameAt = arrivalsOf(run, step.name)[run.mail[step.name]?.[0]] ?? Infinity;
  assert.ok(cameAt >= earliestTimeout(ended), 'it timed out, though a signal came in time');
}

function checkAnswer({ world, run, step }: EndedCall, given: Untyped): void {
  assert.equal(given.step, step.name, 'it took the answer to another gate');
  assert.ok(world.isFirst(`${run.path} took ${given.key}`), 'one idempotency key answered twice');
}

const sendNext = (client: Client, run: SavedRun, { name }: CallSpec) =>
  send(client, run, name, arrivalsOf(run, name).length);

export const CALL_KINDS: Record<string, CallKind> = {
  step: {
    generate(random, { has }) {
      const policy = generatePolicy(random, has);
      return { conduct: generateConduct(random), policy, undo: generateUndo(random, has, policy) };
    },
    make(call, caller) {
      const { name, conduct, policy } = call;
      const { run, state, build } = caller;
      const handler = (context) => build.play({ conduct, policy, call: name }, state, context, String);
      const queueKey = policy.queueKey?.(state);
      return run.step(name, handler, { ...policy, queueKey, compensate: undoOf(call, caller) });
    },
    completed: ({ world, run, step, stay }, value) =>
      world.handlers.taskOf(run, { ...stay, call: step }).checkReturned(value, run.count('compensating') > 0),
    failed({ world, run, step, stay }, { code }) {
      assert.match(code, /^step_(failed|timeout)$/);
      world.handlers.taskOf(run, { ...stay, call: step }).checkGaveUp();
    },
  },

  delay: {
    generate: (random) => ({ duration: random.pick([0, 5, 20, 60]) }),
    make: ({ name, duration }, { run }) => run.delay(name, duration),
    completed: ({ step, enteredAt, leftAt }) =>
      assert.ok(leftAt >= enteredAt + step.duration, 'it woke early'),
    failed: () => assert.fail('nothing here can make a delay fail'),
  },

  start: {
    generate: (random, { lowerWorkflows }) =>
      lowerWorkflows.length > 0
        ? { child: random.pick(lowerWorkflows), count: random.int(0, 3), byName: random.chance(0.3) }
        : undefined,
    make(call, { run, build, childInput }) {
      const inputs = Array.from({ length: call.count }, (_, index) => childInput(call, index));
      return run.startWorkflows(call.name, build.child(call), inputs);
    },
    completed: (ended, ids) => assert.deepEqual(ids, childIds(ended)),
    failed: checkChildIsLost,
  },

  child: {
    generate: child.generate,
    make(call, caller) {
      const { name, timing, cancelRemaining } = call;
      const options = { ...timing, cancelRemaining, compensate: undoOf(call, caller) };
      return caller.run.runWorkflow(name, caller.build.child(call), caller.childInput(call, 0), options);
    },
    completed(ended, result) {
      const [id] = childIds(ended);
      checkWaitMet(ended, [id], result ? { [id]: result } : {});
    },
    failed: (ended, error) =>
      error.code === 'unknown_workflow'
        ? checkChildIsLost(ended, error)
        : checkWaitFailed(ended, childIds(ended), error),
  },

  wait: {
    generate(random, place) {
      const { earlierSteps, awaitable, has } = place;
      const started = earlierSteps.findLast(({ kind }) => kind === 'start');
      if (!started && awaitable.length === 0) return undefined;
      const ids = started ? undefined : [...new Set(random.list(1, 3, () => random.pick(awaitable)))];
      return {
        started,
        ids,
        wanted: generateMode(random, ids?.length ?? started?.count, has('waitOptions')),
        timing: generateTiming(random, place),
        cancelRemaining: has('waitOptions') && random.chance(0.5),
        ifMissing: has('cycles') || random.chance(0.4) ? 'wait' : 'fail',
      };
    },
    make({ name, ids, started, wanted, timing, cancelRemaining, ifMissing }, { run, results }) {
      const options = { ...wanted, ...timing, cancelRemaining, ifMissing };
      return run.waitForWorkflows(name, ids ?? results[started.name] ?? [], options);
    },
    nudge(client, run, { ids, ifMissing }) {
      if (ifMissing === 'wait' && ids?.some((id) => !client.world.history.kept.has(id))) client.cancel(run);
    },
    completed: (ended, results) => checkWaitMet(ended, awaitedIds(ended), results),
    failed: (ended, error) => checkWaitFailed(ended, awaitedIds(ended), error),
  },

  // The signal has the name of the call.
  signal: {
    generate: (random, place) => ({ timing: generateTiming(random, place) }),
    make: ({ name, timing }, { run }) => run.waitForSignal(name, timing),
    poke: sendNext,
    nudge: (client, run, call) => run.mail[call.name] ?? sendNext(client, run, call),
    completed: (ended, number) => number ?? checkUnsignalled(ended, 'continue'),
    failed(ended, { code }) {
      assert.equal(code, 'wait_timeout');
      checkUnsignalled(ended, 'fail');
    },
  },

  gate: {
    generate: (random, place) => ({
      gate: random.pick(['approval', 'input']),
      timing: generateTiming(random, place),
    }),
    make: ({ name, gate, timing }, { run }) => run[METHODS[gate]](name, timing),
    poke(client, run, call) {
      const { random } = client.world;
      answer(client, run, call, `key ${random.int(0, 4)}`, random.chance(0.3));
    },
    nudge: (client, run, call, { number }) => answer(client, run, call, `nudge call ${number}`, false),
    completed(ended, given) {
      if (given === undefined) return checkTimedOut(ended, 'continue');
      assert.notEqual(given.call, 'reject', 'it went on after a rejection');
      checkAnswer(ended, given);
    },
    failed(ended, { code, data }) {
      if (code === 'wait_timeout') return checkTimedOut(ended, 'fail');
      assert.deepEqual([code, (data as Untyped).call], ['rejected', 'reject']);
      checkAnswer(ended, data);
    },
  },
};
