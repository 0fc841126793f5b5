import { expect } from 'vitest';
import { NonRetryableError } from 'waitstate';
import type { Kind, Move, Scenario } from '../harness/scenario.js';
import { type ModeOptions, ruling, tallyAnswers } from './tallied.js';
import { absentKey, LONG_TEXT, overflowing } from './variations.js';

interface Item {
  index: number;
  item: string;
  status: 'ready' | 'pausing' | 'succeeded' | 'failed';
  attempt: number;
}

interface Facts {
  items: Item[];
  /** The indexes of the items that have ended, earliest first. */
  ended: number[];
}

interface Options extends ModeOptions {
  maxAttempts: number;
  concurrency?: number;
  resultKey?: string;
}

const PAUSE_MS = 60_000;

const having = ({ items }: Facts, status: Item['status']) => items.filter((one) => one.status === status);
const running = ({ concurrency }: Options, facts: Facts) => having(facts, 'ready').slice(0, concurrency);

const count = (facts: Facts) => ({
  succeeded: having(facts, 'succeeded').length,
  failed: having(facts, 'failed').length,
  unfinished: facts.items.length - facts.ended.length,
});

function becomes({ items, ended }: Facts, { index }: Item, status: Item['status']): Facts {
  return {
    items: items.with(index, { ...items[index], status }),
    ended: status === 'pausing' ? ended : [...ended, index],
  };
}

/** For the last running item on each attempt, so that finishing order and item order differ. */
function endings(options: Options, facts: Facts): Move<Facts>[] {
  const byAttempt = new Map(running(options, facts).map((one) => [one.attempt, one]));
  return [...byAttempt.values()].flatMap((one) => {
    const { item, attempt } = one;
    const failed = { event: { type: 'item.failed' }, facts: becomes(facts, one, 'failed') } as const;
    const throws = (Thrown) => (world) => world.throws(item, new Thrown(`${item} broke`));
    const mayRetry = attempt < options.maxAttempts;
    return [
      {
        name: `attempt ${attempt} throws`,
        ...(mayRetry ? { facts: becomes(facts, one, 'pausing') } : failed),
        cause: throws(Error),
      },
      ...(mayRetry
        ? [{ name: `attempt ${attempt} gives up`, ...failed, cause: throws(NonRetryableError) }]
        : []),
      {
        name: `attempt ${attempt} returns`,
        event: { type: 'item.succeeded' },
        facts: becomes(facts, one, 'succeeded'),
        cause: (world) => world.returns(item, `${item} done`),
      },
    ];
  });
}

function pausesEnd(facts: Facts): Move<Facts>[] {
  if (having(facts, 'pausing').length === 0) return [];
  const items = facts.items.map(
    (one): Item => (one.status === 'pausing' ? { ...one, status: 'ready', attempt: one.attempt + 1 } : one),
  );
  return [
    {
      name: 'the pause ends',
      facts: { ...facts, items },
      ms: PAUSE_MS,
      cause: (w) => w.clock.jump(PAUSE_MS),
    },
  ];
}

function verdict(options: Options, facts: Facts) {
  const earliest = (status) =>
    facts.ended.map((index) => facts.items[index]).find((i) => i.status === status);
  const resultOf = ({ index, item }: Item) => ({ index, item, output: `${item} done` });
  const errorOf = ({ index, item }: Item) => ({ code: 'step_failed', message: `${item} broke`, index });
  const { succeeded, failed } = count(facts);
  const ruled = ruling(options, count(facts));
  if (ruled === 'fails')
    return { fails: failed ? errorOf(earliest('failed')) : { code: 'wait_unsatisfiable' } };
  if (ruled === 'undecided') {
    const handlers = Object.fromEntries(running(options, facts).map((one) => [one.item, one.attempt]));
    return { stays: { status: 'running' }, handlers };
  }
  const failures = having(facts, 'failed').map((one) => ({
    index: one.index,
    item: one.item,
    error: expect.objectContaining(errorOf(one)),
  }));
  const winner = succeeded ? resultOf(earliest('succeeded')) : undefined;
  const results = having(facts, 'succeeded').map(resultOf);
  return { passes: { results: { total: facts.items.length, succeeded, failed, winner, results, failures } } };
}

function forEach(name: string, items: string[], options: Options): Scenario<Facts> {
  const fresh = (item: string, index: number): Item => ({ index, item, status: 'ready', attempt: 1 });
  return {
    name,
    input: { items },
    isCompensable: true,
    build: (builder, common, hold) =>
      builder.forEach('items', (item, _state, context) => hold(item, context), {
        ...common,
        backoff: PAUSE_MS,
        ...options,
      }),
    facts: { items: items.map(fresh), ended: [] },
    key: (facts) => facts.items.map(({ status, attempt }) => (status === 'ready' ? attempt : status)).sort(),
    moves: (facts, stage) => (stage === 'at' ? [...pausesEnd(facts), ...endings(options, facts)] : []),
    answers: tallyAnswers(options, count),
    retried: ({ items, ended }) => ({
      items: items.map((one) => (one.status === 'succeeded' ? one : fresh(one.item, one.index))),
      ended: ended.filter((index) => items[index].status === 'succeeded'),
    }),
    verdict: (facts) => verdict(options, facts),
    // Its handler ends as soon as it is aborted, so there is nothing to find out.
    leaves: (facts, { undoes, hasBegun, isPaused }) =>
      undoes && hasBegun && !isPaused && running(options, facts).length > 0 ? {} : undefined,
  };
}

/** Branches are items that must all succeed. Each writes its own key, and one that they share. */
function parallel(name: string, branches: string[], maxAttempts: number, padding = ''): Scenario<Facts> {
  const items = forEach(name, branches, { mode: 'all', maxAttempts });
  const patchOf = (branch: string, output: unknown) => ({ [branch]: output, last: branch + padding });
  const patch = Object.assign({}, ...branches.map((branch) => patchOf(branch, `${branch} done`)));
  return {
    ...items,
    input: {},
    build(builder, common, hold) {
      const handlerOf = (branch) => async (_state, context) => patchOf(branch, await hold(branch, context));
      const handlers = Object.fromEntries(branches.map((branch) => [branch, handlerOf(branch)]));
      return builder.parallel(handlers, { ...common, maxAttempts, backoff: PAUSE_MS });
    },
    verdict(facts) {
      const ruled = items.verdict(facts);
      if ('stays' in ruled) return ruled;
      if ('passes' in ruled) return { passes: patch };
      const { index, ...error } = ruled.fails;
      return { fails: { ...error, branch: branches[index] } };
    },
    leaves(facts, leaving) {
      const isUnsaved = leaving.undoes && leaving.to !== 'after' && 'passes' in items.verdict(facts);
      return isUnsaved ? { patch } : items.leaves(facts, leaving);
    },
  };
}

export const forEachKind: Kind = {
  scenarios: [
    forEach('all of two, with two attempts', ['x', 'y'], { mode: 'all', maxAttempts: 2 }),
    forEach('any of two', ['x', 'y'], { mode: 'any', maxAttempts: 1 }),
    forEach('two of three', ['x', 'y', 'z'], { mode: 'quorum', quorum: 2, maxAttempts: 1 }),
    forEach('two, settled', ['x', 'y'], { mode: 'settled', maxAttempts: 1 }),
    forEach('any of three, one at a time', ['x', 'y', 'z'], { mode: 'any', maxAttempts: 1, concurrency: 1 }),
    forEach('all of none', [], { mode: 'all', maxAttempts: 1 }),
    forEach('any of none', [], { mode: 'any', maxAttempts: 1 }),
    absentKey('counting', (builder, common) => builder.forEach('items', () => {}, common)),
  ],
  disturbed: [
    forEach('one item, with two attempts', ['x'], { mode: 'all', maxAttempts: 2 }),
    overflowing(forEach('no items', [], { mode: 'all', maxAttempts: 1, resultKey: LONG_TEXT })),
  ],
};

export const parallelKind: Kind = {
  scenarios: [parallel('two branches', ['x', 'y'], 1)],
  disturbed: [
    parallel('one branch, with two attempts', ['x'], 2),
    overflowing(parallel('one branch', ['x'], 1, LONG_TEXT)),
  ],
};
