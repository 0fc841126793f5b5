import { expect } from 'vitest';
import { workflow } from 'waitstate';
import { RUN } from '../harness/model.js';
import { RETRY } from '../harness/rules.js';
import type { Kind, Move, Scenario } from '../harness/scenario.js';
import type { World } from '../harness/world.js';
import { tallyAnswers, tallyCounted } from './tallied.js';
import { LONG_TEXT, lateWhileBlocked, overflowing, timed, whileBlocked } from './variations.js';

interface Facts {
  status: 'running' | 'completed' | 'failed' | 'cancelled';
  isLate?: boolean;
}

interface Options {
  resultKey?: string;
  cancelRemaining?: boolean;
}

const ALL = { mode: 'all' } as const;
const ID = expect.any(String);

const count = ({ status }: Facts) => ({
  succeeded: Number(status === 'completed'),
  failed: Number(status === 'failed' || status === 'cancelled'),
  unfinished: Number(status === 'running'),
});

const children = async ({ engine }: World) => (await engine.list({ workflow: 'job' })).runs;
const call = (method: string) => async (world: World) => world.engine[method]((await children(world))[0].id);

function changes(facts: Facts): Move<Facts>[] {
  const move = (name, status, event, cause) => ({ name, event, facts: { ...facts, status }, cause });
  const failed = { type: 'dependency.failed' };
  if (facts.status === 'failed') {
    return [
      move('the child is retried', 'running', undefined, call('retry')),
      move('retry with dependencies', 'running', RETRY, (w) => w.engine.retry(RUN, { dependencies: true })),
    ];
  }
  if (facts.status !== 'running') return [];
  return [
    move('the child fails', 'failed', failed, (w) => w.throws('job', new Error('it broke'))),
    move('the child is cancelled', 'cancelled', failed, call('cancel')),
    move('the child completes', 'completed', { type: 'dependency.completed' }, (w) =>
      w.returns('job', { done: true, _private: true }),
    ),
  ];
}

function child(name: string, options: Options, { blocks = false } = {}): Scenario<Facts> {
  const { resultKey, cancelRemaining } = options;
  const patchOf = (inherited: object) =>
    resultKey ? { [resultKey]: { ...inherited, done: true } } : { done: true };
  return {
    name,
    isCompensable: true,
    build: (builder, common) => builder.runWorkflow('job', { ...common, ...options }),
    arrange: (world) =>
      world.deploy(
        'job',
        workflow('job', { maxAttempts: 1 }).step('work', (_state, context) => world.hold('job', context)),
      ),
    facts: { status: 'running' },
    moves(facts, stage) {
      const moves = stage === 'before' ? [] : changes(facts);
      if (stage !== 'at' || !blocks) return moves;
      return [...moves, ...moves.map((move) => whileBlocked(move, tallyCounted(ALL, count(move.facts))))];
    },
    answers: tallyAnswers(ALL, count),
    verdict({ status }) {
      if (status === 'completed') return { passes: patchOf({ before: true }) };
      if (status !== 'running')
        return { fails: { code: 'wait_unsatisfiable', dependencies: [{ id: ID, status }] } };
      const waitDetails = { matched: [], remaining: [ID], failed: [], missing: [] };
      const wait = { waitType: 'workflow', waitMode: 'all', waitingFor: [ID], waitDetails };
      return { stays: { status: 'waiting_for_workflows', ...wait } };
    },
    leaves({ status }, { to, state, undoes }) {
      if (!undoes) return undefined;
      // One that has failed may yet be retried.
      if (status !== 'completed') return { isLookedInto: true };
      return to !== 'after' ? { isLookedInto: true, patch: patchOf(state) } : undefined;
    },
    /** There is one child however often the parent is retried, and it goes when the parent stops wanting it. */
    async check(world, { stage, facts, hasBegun, hasPassed }, { undoes }) {
      const isUndone = undoes && (stage === 'failed' || stage === 'cancelled');
      const isUnwanted = isUndone || (hasPassed ? cancelRemaining : stage === 'cancelled');
      const status = isUnwanted && facts.status === 'running' ? 'cancelled' : facts.status;
      expect(await children(world)).toMatchObject(hasBegun ? [{ status, parentId: RUN }] : []);
    },
  };
}

export const childKind: Kind = {
  scenarios: [
    child('merged, blocked at times', {}, { blocks: true }),
    lateWhileBlocked(child('merged', {})),
    timed(child('left running', {}), () => ({})),
  ],
  disturbed: [
    timed(child('under a key', { resultKey: 'got' })),
    timed(child('cancelled if late', { resultKey: 'got', cancelRemaining: true }), () => ({
      got: undefined,
    })),
    overflowing(child('under a key', { resultKey: LONG_TEXT })),
  ],
};
