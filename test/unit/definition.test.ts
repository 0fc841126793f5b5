import { describe, expect, test } from 'vitest';
import type { AnyWorkflow } from '../../src/contract/workflow.js';
import { differenceBetween } from '../../src/definition/compare.js';
import { machineOf, planOf } from '../../src/definition/machine.js';
import { DEFAULT_RETRY } from '../../src/definition/retry.js';
import type { StepOptions } from '../../src/definition/types.js';
import { definitionOf, workflow } from '../../src/definition/workflow.js';
import { base, child, defined, errorFrom, lastStep, namesOf, noop, untyped } from './definition-support.js';

describe('a workflow', () => {
  test('may be empty, and is version 1 by default', () => {
    expect(defined(base)).toEqual({
      name: 'orders',
      version: 1,
      limits: {},
      steps: [],
      compensateOnFailure: false,
      keepsHistory: true,
      retry: DEFAULT_RETRY,
    });
    expect(base.machine).toBeDefined();
    expect(workflow('w', { version: 3 })).toMatchObject({ name: 'w', version: 3 });
  });

  test('is unchanged by the workflows built from it', () => {
    const trunk = base.step('a', noop);
    const branches = [trunk.step('b', noop), trunk.step('c', noop)];
    expect([trunk, ...branches].map(namesOf)).toEqual([['a'], ['a', 'b'], ['a', 'c']]);
    expect(() => Object.assign(trunk, { name: 'other' })).toThrow(TypeError);
  });

  test('is unchanged by later changes to its arguments', () => {
    const ids = ['a'];
    const limits = { maxItems: 5 };
    const built = workflow('w', { limits }).waitForWorkflows(ids);
    ids.push('b');
    limits.maxItems = 6;
    expect(defined(built)).toMatchObject({ limits: { maxItems: 5 }, steps: [{ source: { ids: ['a'] } }] });
  });

  test('is not a thenable', async () => {
    expect(await Promise.resolve(base)).toBe(base);
  });

  test('is the only thing that has a definition', () => {
    for (const other of [undefined, null, 'orders', workflow, { ...base }, defined(base)]) {
      expect(definitionOf(other)).toBeUndefined();
    }
  });

  test('checks an id, and reads an integer as its decimal string', () => {
    expect([base.id('a/b'), base.id(42), base.id(7n)]).toEqual(['a/b', '42', '7']);
    for (const invalid of ['', 'a\n', 1.5, 'é'.repeat(128)]) {
      expect(errorFrom(() => base.id(invalid)).code).toBe('invalid_id');
    }
  });

  test('has one machine, built from a plan of plain data', () => {
    const built = base
      .step('a', noop)
      .forEach('many', noop, { mode: 'quorum', quorum: () => 1 })
      .startWorkflows('many', child, { input: () => ({}) })
      .waitForWorkflows((state) => state.many, { mode: 'any' });
    const plan = planOf(defined(built));
    expect(structuredClone(plan)).toEqual(plan);
    expect(plan.steps).toMatchObject([
      { kind: 'step', name: 'a', retry: { maxAttempts: 3 } },
      { kind: 'forEach', mode: 'quorum', retry: { maxAttempts: 3 } },
      { kind: 'start' },
      { kind: 'wait', mode: 'any' },
    ]);
    expect(built.machine).toBe(machineOf(defined(built)));
  });
});

describe('step names', () => {
  test('come from the method and key, numbered on repeats', () => {
    const built = base
      .forEach('many', noop)
      .startWorkflows('many', child, { groupKey: 'g' })
      .startAgents('many', child)
      .waitForWorkflow('one')
      .waitForWorkflow('one', { resultKey: 'again' })
      .waitForWorkflow({ id: 1 }, { resultKey: 'one' })
      .waitForWorkflows(['a'])
      .waitForWorkflows(() => [])
      .waitForWorkflowGroup('g')
      .waitForAgentGroup('g')
      .waitForAgents()
      .waitForAgents({ name: 'chosen' });
    expect(namesOf(built)).toEqual([
      'forEach:many',
      'startWorkflows:many',
      'startAgents:many',
      'waitForWorkflow:one',
      'waitForWorkflow:one#2',
      'waitForWorkflow:one#3',
      'waitForWorkflows',
      'waitForWorkflows#2',
      'waitForWorkflowGroup:g',
      'waitForAgentGroup:g',
      'waitForAgents:agentWorkflowIds',
      'chosen',
    ]);
  });

  test('avoid a name that the author has used', () => {
    expect(lastStep(base.step('forEach:many', noop).forEach('many', noop))?.name).toBe('forEach:many#2');
  });

  test.each(['', '__proto__', 'a.b', '#id', 'line\nbreak', '🙂'])('may be %j', (name) => {
    expect(namesOf(base.step(name, noop))).toEqual([name]);
    expect(namesOf(base.waitForWorkflow('one', { name }))).toEqual([name]);
  });

  test('are made well formed', () => {
    expect(namesOf(base.step('a\ud800', noop))).toEqual(['a\ufffd']);
  });
});

describe('defaults', () => {
  const standard = { maxAttempts: 3, initialMs: 1000, factor: 2, maxMs: 3_600_000, jitter: true };

  test.each<[StepOptions, StepOptions, object]>([
    [{}, {}, {}],
    [{ maxAttempts: Infinity }, {}, { maxAttempts: Infinity }],
    [
      { backoff: '5s' },
      { maxAttempts: 1 },
      { maxAttempts: 1, initialMs: 5000, factor: 1, maxMs: 5000, jitter: false },
    ],
    [{ backoff: '5s' }, { backoff: { factor: 3 } }, { factor: 3 }],
    [
      { maxAttempts: 9 },
      { backoff: 0 },
      { maxAttempts: 9, initialMs: 0, factor: 1, maxMs: 0, jitter: false },
    ],
    [{}, { backoff: { initial: '2h' } }, { initialMs: 7_200_000, maxMs: 7_200_000 }],
    [{}, { backoff: { max: 50, jitter: false } }, { initialMs: 50, maxMs: 50, jitter: false }],
  ])('retries with %o on the workflow and %o on the step', (onWorkflow, onStep, expected) => {
    const built = workflow<{ many: [] }>('w', onWorkflow)
      .step('a', noop, onStep)
      .forEach('many', noop, onStep);
    const retry = { ...standard, ...expected };
    expect(defined(built).steps).toMatchObject([{ retry }, { retry }]);
  });

  test.each<[string, AnyWorkflow, object]>([
    ['forEach', base.forEach('many', noop), { resultKey: 'results', mode: 'all', concurrency: Infinity }],
    [
      'startWorkflows',
      base.startWorkflows('many', child),
      { child: defined(child), resultKey: 'startedWorkflowIds', payloadKey: 'item', inheritState: true },
    ],
    [
      'startAgents',
      base.startAgents('many', 'child'),
      { child: 'child', resultKey: 'agentWorkflowIds', payloadKey: 'agentTask', groupKey: undefined },
    ],
    [
      'waitForWorkflow',
      base.waitForWorkflow({ id: 42 }),
      { source: { from: 'literal', ids: ['42'] }, single: true, mode: 'all', resultKey: undefined },
    ],
    [
      'waitForWorkflows',
      base.waitForWorkflows([2, '1', '2', 1n]),
      { source: { from: 'literal', ids: ['2', '1'] }, single: false },
    ],
    [
      'waitForAgents',
      base.waitForAgents(),
      { source: { from: 'key', key: 'agentWorkflowIds' }, resultKey: 'agentResults' },
    ],
    [
      'waitForAgentGroup',
      base.startAgents('many', child, { groupKey: 'g' }).waitForAgentGroup('g'),
      { source: { from: 'group', groupKey: 'g' }, resultKey: 'agentResults' },
    ],
  ])('of %s', (_, built, expected) => {
    expect(lastStep(built)).toMatchObject(expected);
  });
});

test.each<[string, () => unknown]>([
  [`A workflow's name must be text of 1 to 255`, () => workflow('')],
  [`A workflow's name must be`, () => workflow('é'.repeat(128))],
  ['but got "a\\tb"', () => workflow('a\tb')],
  ['Workflow "w": option "version" must be a whole number', () => workflow('w', { version: 0 })],
  ['Workflow "w": unknown option "retries"', () => workflow('w', untyped({ retries: 1 }))],
  ['Workflow "w", limits: option "maxItems"', () => workflow('w', { limits: { maxItems: 0 } })],
  ['Workflow "w": option "backoff" must be', () => workflow('w', { backoff: 'soon' })],
  ['Workflow "w", backoff: option "factor"', () => workflow('w', { backoff: { factor: 0.5 } })],
  ['"max" (1 ms) is below "initial"', () => workflow('w', { backoff: { initial: 2, max: 1 } })],
  [`Workflow "orders": a step's name must be a string`, () => base.step(untyped(noop), noop)],
  ['Workflow "orders", step "a": an earlier step has this name', () => base.step('a', noop).step('a', noop)],
  ['step "b": an earlier step', () => base.step('b', noop).waitForWorkflow('one', { name: 'b' })],
  ['option "name" of forEach must be a string', () => base.forEach('many', noop, { name: untyped(1) })],
  ['step "a": the handler must be a function', () => base.step('a', untyped({}))],
  ['step "a": options must be an object', () => base.step('a', noop, untyped(3))],
  ['step "a": option "maxAttempts"', () => base.step('a', noop, { maxAttempts: 0 })],
  ['step "forEach": the items key must be a key', () => base.forEach(untyped([1]), noop)],
  ['step "forEach:many": option "concurrency"', () => base.forEach('many', noop, { concurrency: 0 })],
  ['option "resultKey" must be a key', () => base.forEach('many', noop, { resultKey: '__proto__' })],
  ['option "payloadKey" must be a key', () => base.startAgents('many', child, { payloadKey: '__proto__' })],
  ['the child must be a workflow', () => base.startWorkflows('many', untyped(undefined) as string)],
  ['option "mode" must be one of', () => base.waitForWorkflows('many', untyped({ mode: 'race' }))],
  [`mode 'quorum' needs option "quorum"`, () => base.waitForWorkflows('many', { mode: 'quorum' })],
  [`"quorum" has no effect in mode 'all'`, () => base.forEach('many', noop, { quorum: 1 })],
  ['option "quorum" must be', () => base.waitForWorkflows('many', { mode: 'quorum', quorum: 0 })],
  ['distinct ids (2)', () => base.waitForWorkflows([1, '1', 2], { mode: 'quorum', quorum: 3 })],
  ['distinct ids (1)', () => base.waitForWorkflow('one', { mode: 'quorum', quorum: 2 })],
  ['must be a state key, { id }, or (state) => id', () => base.waitForWorkflow(untyped(42))],
  ['must be a state key, an array of ids', () => base.waitForWorkflows(untyped({ id: 'a' }))],
  ['"id" must be an id', () => base.waitForWorkflow({ id: '' })],
  ['entry 1 of the list must be an id', () => base.waitForWorkflows(['a', 1.5])],
  ['no earlier step starts the group "g"', () => base.waitForWorkflowGroup(untyped('g'))],
])('a mistake is refused: %s', (message, define) => {
  expect(errorFrom(define)).toMatchObject({
    code: 'invalid_definition',
    message: expect.stringContaining(message),
  });
});

describe('differenceBetween', () => {
  const difference = (a: AnyWorkflow, b: AnyWorkflow) => differenceBetween(defined(a), defined(b));
  const parentOf = (built: AnyWorkflow | string) => base.startWorkflows('many', built);
  const select = () => 'id';

  test('ignores literal ids, also in children', () => {
    const waitingFor = (first: string, ...rest: string[]) =>
      workflow('w')
        .waitForWorkflow({ id: first })
        .waitForWorkflows(rest)
        .waitForWorkflow(select)
        .step('a', noop);
    expect(difference(waitingFor('a'), waitingFor('b', 'c', 'd'))).toBeUndefined();
    expect(difference(parentOf(waitingFor('a')), parentOf(waitingFor('b')))).toBeUndefined();
  });

  test.each<[string, AnyWorkflow, AnyWorkflow]>([
    ['one is named', workflow('a'), workflow('b')],
    ['one is version', workflow('a'), workflow('a', { version: 2 })],
    ['limits', workflow('a'), workflow('a', { limits: { maxItems: 1 } })],
    ['only one has the step "a"', base, base.step('a', noop)],
    ['where the other has', base.step('a', noop), base.step('b', noop)],
    ['step "a" has a different kind', base.step('a', noop), base.waitForWorkflow('one', { name: 'a' })],
    ['function object as its handler', base.step('a', () => {}), base.step('a', () => {})],
    ['maxAttempts or backoff', base.step('a', noop), base.step('a', noop, { backoff: 1 })],
    ['function object as its source', base.waitForWorkflow(select), base.waitForWorkflow(() => 'id')],
    ['a different source', base.waitForWorkflow(select), base.waitForWorkflow({ id: 'id' })],
    ['a different mode', base.waitForWorkflows(['a']), base.waitForWorkflows(['a'], { mode: 'any' })],
    ['a different input', parentOf(child), base.startWorkflows('many', child, { input: () => ({}) })],
    ['a different child', parentOf(child), parentOf('child')],
    [
      'in the child of step "startWorkflows:many", step "work" has a different function',
      parentOf(child),
      parentOf(workflow('child').step('work', () => {})),
    ],
  ])('finds: %s', (phrase, a, b) => {
    expect(difference(a, b)).toContain(phrase);
    expect(difference(b, a)).toContain(phrase);
  });
});
