import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import type { AnyWorkflow } from '../../src/contract/workflow.js';
import { differenceBetween } from '../../src/definition/compare.js';
import { planOf } from '../../src/definition/machine.js';
import { workflow } from '../../src/definition/workflow.js';
import { base, child, defined, errorFrom, lastStep, namesOf, noop, untyped } from './definition-support.js';

const yes = () => true;
const schema = z.object({ one: z.string() });
const first = base.step('a', noop);

test('steps are named from their method and key', () => {
  const built = first
    .parallel({ noop })
    .parallel({ noop })
    .runWorkflow(child)
    .runWorkflow('child')
    .waitForSignal('paid')
    .waitForSignals(['x', 'y'])
    .waitForSignals(['x', 'y'], { resultKey: 'votes' })
    .waitForApproval()
    .waitForInput({ resultKey: 'address' })
    .waitForDecision({ name: 'review' })
    .delay(1)
    .repeatUntil('a', yes)
    .repeatWhile('delay', yes);
  expect(namesOf(built).slice(1)).toEqual([
    'parallel',
    'parallel#2',
    'runWorkflow:child',
    'runWorkflow:child#2',
    'waitForSignal:paid',
    'waitForSignals',
    'waitForSignals:votes',
    'waitForApproval',
    'waitForInput:address',
    'review',
    'delay',
    'repeatUntil:a',
    'repeatWhile:delay',
  ]);
});

test.each<[string, AnyWorkflow, object]>([
  [
    'step',
    base.step('a', noop, { branches: ['a', 'a'], timeout: '2s', queue: 'q', compensate: yes }),
    { branches: ['a'], attemptTimeoutMs: 2000, queue: 'q', compensate: yes },
  ],
  [
    'forEach',
    base.forEach('many', noop, { mode: 'settled', timeout: 5 }),
    { mode: 'settled', attemptTimeoutMs: 5 },
  ],
  [
    'parallel',
    base.parallel({ noop }, { maxAttempts: 1 }),
    { handlers: new Map([['noop', noop]]), retry: { maxAttempts: 1 } },
  ],
  [
    'a plain wait',
    base.waitForWorkflow('one'),
    { timeoutMs: undefined, onTimeout: 'fail', cancelRemaining: false, ifMissing: 'fail' },
  ],
  [
    'a wait with every option',
    base.waitForAgents({
      mode: 'settled',
      timeout: 0,
      onTimeout: 'continue',
      cancelRemaining: true,
      ifMissing: 'wait',
    }),
    { mode: 'settled', timeoutMs: 0, onTimeout: 'continue', cancelRemaining: true, ifMissing: 'wait' },
  ],
  [
    'runWorkflow',
    base.runWorkflow(child),
    { child: defined(child), resultKey: undefined, cancelRemaining: false },
  ],
  ['waitForSignal', base.waitForSignal('x'), { signals: ['x'], single: true, mode: 'all' }],
  ['waitForSignals', base.waitForSignals(['y', 'x', 'y']), { signals: ['y', 'x'], single: false }],
  ['waitForApproval', base.waitForApproval(), { gate: 'approval', resultKey: 'approval' }],
  ['waitForInput', base.waitForInput(), { gate: 'input', resultKey: 'input' }],
  [
    'waitForDecision',
    base.waitForDecision({ timeout: '1m' }),
    { gate: 'decision', resultKey: 'decision', timeoutMs: 60_000 },
  ],
  ['delay', base.delay('2 days'), { until: 172_800_000 }],
  ['repeatUntil', first.repeatUntil('a', yes), { target: 'a', repeatsOn: false, maxIterations: Infinity }],
  ['repeatWhile', first.repeatWhile('a', yes, { maxIterations: 2 }), { repeatsOn: true, maxIterations: 2 }],
])('options and defaults of %s', (_, built, expected) => {
  expect(lastStep(built)).toMatchObject(expected);
});

test('match and the branches of parallel are copied', () => {
  const match = { card: { brand: 'visa' } };
  const handlers = { a: noop };
  const built = base.waitForSignal('paid', { match }).parallel(handlers);
  match.card.brand = 'other';
  handlers.a = yes;
  expect(defined(built).steps).toMatchObject([
    { match: { card: { brand: 'visa' } } },
    { handlers: new Map([['a', noop]]) },
  ]);
});

test.each([
  ['Zod', schema],
  ['Valibot', v.object({ one: v.string() })],
  ['a function', Object.assign(() => {}, { '~standard': schema['~standard'] })],
])('a schema is kept as it is: %s', (_, given) => {
  const { input, steps } = defined(
    workflow('w', { input: given }).waitForSignal('x').waitForInput({ schema: given }),
  );
  expect(input).toBe(given);
  expect(steps[1]?.kind === 'gate' && steps[1].schema).toBe(given);
  expect(Object.isFrozen(given)).toBe(false);
});

test('a plan has flags in place of code', () => {
  const built = workflow('w', { onCancel: noop, compensateOnFailure: true })
    .step('a', noop, { branches: ['delay'], compensate: noop, queue: 'q' })
    .parallel({ noop })
    .runWorkflow(child, { compensate: noop })
    .waitForSignal('x', { schema, timeout: 5, onTimeout: 'continue' })
    .waitForInput({ schema })
    .delay(() => 1)
    .repeatUntil('a', yes, { maxIterations: 4 });
  const { retry } = defined(built);
  expect(planOf(defined(built))).toEqual({
    name: 'w',
    version: 1,
    compensateOnFailure: true,
    hasOnCancel: true,
    steps: [
      { kind: 'step', name: 'a', retry, branches: ['delay'], isCompensable: true },
      { kind: 'parallel', name: 'parallel', retry, isCompensable: false, branchNames: ['noop'] },
      { kind: 'child', name: 'runWorkflow:child', onTimeout: 'fail', isCompensable: true },
      {
        kind: 'signal',
        name: 'waitForSignal:x',
        signals: ['x'],
        mode: 'all',
        hasSchema: true,
        timeoutMs: 5,
        onTimeout: 'continue',
      },
      { kind: 'gate', name: 'waitForInput', gate: 'input', onTimeout: 'fail' },
      { kind: 'delay', name: 'delay' },
      { kind: 'loop', name: 'repeatUntil:a', target: 'a', maxIterations: 4 },
    ],
  });
});

test('a branch may name an earlier step, its own or a later one', () => {
  expect(first.step('b', noop, { branches: ['a', 'b', 'c'] }).step('c', noop).machine).toBeDefined();
});

test.each<[string, () => unknown]>([
  ['option "input" must be a Standard Schema', () => workflow('w', { input: untyped({}) })],
  ['option "deadline" must be a duration', () => workflow('w', { deadline: 0 })],
  ['option "onCancel" must be a function', () => workflow('w', { onCancel: untyped('undo') })],
  [
    'option "compensateOnFailure" must be true or false',
    () => workflow('w', { compensateOnFailure: untyped(1) }),
  ],
  [
    'step "b": option "branches" lists "c", but no step',
    () => first.step('b', noop, { branches: ['a', 'c'] }).machine,
  ],
  ['option "branches" must be an array', () => base.step('a', noop, { branches: untyped('b') })],
  ['branches: entry 0 of the list must be a string', () => base.step('a', noop, { branches: [untyped(1)] })],
  ['above zero, but got 0', () => base.step('a', noop, { timeout: 0 })],
  ['option "queue" must be a non-empty string', () => base.forEach('many', noop, { queue: '' })],
  ['option "compensate" must be a function', () => base.runWorkflow(child, { compensate: untyped(true) })],
  [`mode 'settled' needs option "resultKey"`, () => base.waitForWorkflows('many', { mode: 'settled' })],
  ['"onTimeout" has no effect without "timeout"', () => base.waitForAgents({ onTimeout: 'continue' })],
  ['"waitForInput": option "onTimeout" has no effect', () => base.waitForInput({ onTimeout: 'fail' })],
  ['option "timeout" must be a duration', () => base.waitForSignal('x', { timeout: 'soon' })],
  ['option "ifMissing" must be one of', () => base.waitForAgents({ ifMissing: untyped('skip') })],
  ['step "parallel": the branches must be an object of one or more', () => base.parallel({})],
  ['the branches must be an object', () => base.parallel(untyped([noop]))],
  ['branch "b" must be a function', () => base.parallel({ a: noop, b: untyped(1) })],
  [`a branch's name must be a key`, () => base.parallel({ ['__proto__']: noop })],
  ['step "runWorkflow": the child must be a workflow', () => base.runWorkflow(untyped({}) as string)],
  ['option "input" must be a function', () => base.runWorkflow(child, { input: untyped({}) })],
  [`the signal's name must be text of 1 to 255`, () => base.waitForSignal('é'.repeat(128))],
  ['but got "__proto__"', () => base.waitForSignal('__proto__')],
  ['entry 1 of the list must be text', () => base.waitForSignals(['x', 'a\n'])],
  ['the signals must be an array', () => base.waitForSignals(untyped('x'))],
  ['the list of signals is empty', () => base.waitForSignals([])],
  [
    `one of 'all', 'any', 'quorum', but got "settled"`,
    () => base.waitForSignals(['x'], { mode: untyped('settled') }),
  ],
  ['distinct signals (1)', () => base.waitForSignals(['x', 'x'], { mode: 'quorum', quorum: 2 })],
  ['also waits for the signal "x"', () => base.waitForSignal('x', { schema }).waitForSignals(['y', 'x'])],
  [
    'with a different "schema"',
    () => base.waitForSignal('x', { schema: z.string() }).waitForSignal('x', { schema: z.string() }),
  ],
  ['option "match" must be a plain object', () => base.waitForSignal('x', { match: untyped([1]) })],
  ['card.check', () => base.waitForSignal('x', { match: { card: { check: yes } } })],
  ['option "correlationKey" must be a key', () => base.waitForSignal('x', { correlationKey: untyped('') })],
  ['option "schema" must be a Standard Schema', () => base.waitForApproval({ schema: untyped(null) })],
  ['unknown option "mode"', () => base.waitForDecision(untyped({ mode: 'any' }))],
  ['the delay must be (state) => Date, or a duration', () => base.delay(untyped(new Date(0)))],
  ['but got -1', () => base.delay(-1)],
  ['no earlier step is named "b"', () => first.repeatUntil('b', yes)],
  ['no earlier step is named "self"', () => first.repeatWhile('self', yes, { name: 'self' })],
  ['the predicate must be a function', () => first.repeatWhile('a', untyped(true))],
  ['option "maxIterations" must be', () => first.repeatUntil('a', yes, { maxIterations: 0 })],
])('a mistake is refused: %s', (message, define) => {
  expect(errorFrom(define)).toMatchObject({
    code: 'invalid_definition',
    message: expect.stringContaining(message),
  });
});

describe('differenceBetween', () => {
  const difference = (a: AnyWorkflow, b: AnyWorkflow) => differenceBetween(defined(a), defined(b));
  const lookalike = { ...schema, '~standard': schema['~standard'] };

  test('finds none between two builds from the same functions and schemas', () => {
    const build = (id: string) =>
      workflow('w', { input: schema, onCancel: noop, deadline: '1h' })
        .step('a', noop, { branches: ['a'], compensate: noop })
        .parallel({ noop })
        .runWorkflow(workflow('child').waitForWorkflow({ id }))
        .waitForSignal('x', { schema, match: { one: '1' } })
        .waitForSignal('x', { schema })
        .repeatUntil('a', yes);
    expect(difference(build('1'), build('2'))).toBeUndefined();
  });

  test.each<[string, AnyWorkflow, AnyWorkflow]>([
    [
      'schema object as its input',
      workflow('w', { input: lookalike }),
      workflow('w', { input: { ...lookalike } }),
    ],
    ['a different input', workflow('w', { input: schema }), workflow('w')],
    ['a different deadline', workflow('w', { deadline: 1 }), workflow('w')],
    ['compensateOnFailure', workflow('w', { compensateOnFailure: true }), workflow('w')],
    ['function object as its onCancel', workflow('w', { onCancel: noop }), workflow('w', { onCancel: yes })],
    ['maxAttempts or backoff', workflow('w', { maxAttempts: 1 }), workflow('w')],
    ['a different compensate', first, base.step('a', noop, { compensate: noop })],
    ['a different queue', first, base.step('a', noop, { queue: 'q' })],
    ['a different timeout', first, base.step('a', noop, { timeout: 1 })],
    ['list of branches', first, base.step('a', noop, { branches: ['a'] })],
    ['order or function', base.parallel({ a: noop }), base.parallel({ a: () => {} })],
    ['branch name, order', base.parallel({ a: noop, b: noop }), base.parallel({ b: noop, a: noop })],
    [
      'schema object as its schema',
      base.waitForInput({ schema: lookalike }),
      base.waitForInput({ schema: { ...lookalike } }),
    ],
    [
      'a different match',
      base.waitForSignal('x', { match: { n: 1 } }),
      base.waitForSignal('x', { match: { n: 2 } }),
    ],
    ['a different duration', base.delay(1), base.delay(2)],
    ['function object as its predicate', first.repeatUntil('a', yes), first.repeatUntil('a', () => true)],
    [
      'in the child of step "runWorkflow:child"',
      base.runWorkflow(child),
      base.runWorkflow(workflow('child')),
    ],
  ])('finds: %s', (phrase, a, b) => {
    expect(difference(a, b)).toContain(phrase);
    expect(difference(b, a)).toContain(phrase);
  });
});

test('a class in a match is refused with advice that can help', () => {
  class Money {}
  expect(() => workflow('w').waitForSignal('x', { match: { price: new Money() } })).toThrow(
    /"Money" at price.*typed arrays\. Codecs do not apply here.*"correlationKey"\.$/,
  );
});
