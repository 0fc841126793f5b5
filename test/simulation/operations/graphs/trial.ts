import assert from 'node:assert/strict';
import { wasRefused } from '../../../../src/store/run-record.js';
import type { Crash, Sabotage } from '../../host.js';
import type { Untyped } from '../../kinds/kind.js';
import type { Family } from '../../simulate.js';
import { Operator, type Outcome } from '../operator.js';
import { define, Outside } from './code.js';
import { Effect } from './effects.js';
import { Graph } from './graph.js';
import { Excuses, LAWS } from './laws.js';
import { type Intention, PLANNERS } from './moves.js';
import { type GraphScenario, generateGraph, type Move, type Round } from './scenario.js';

/** What a call may meet when others race with it. */
const RACES =
  /^(not_finished|not_failed|already_finished|no_history|compensated|wait_unsatisfiable|not_waiting)$/;

// More than a trial has crashes, and than its graph has gates in a row.
const MAX_TRIES = 30;

interface Attempt {
  readonly intention: Intention;
  /** One for each time that it was sent. */
  readonly outcomes: Outcome[];
}

/** A graph of runs, which an operator reruns, retries, forks and cancels. */
export const GRAPHS: Family = {
  name: 'graphs',
  // A queued call that is refused, and a dependent that a rerun leaves out.
  warnings: ['WAITSTATE_REFUSED'],
  generate: generateGraph,
  trialsOf(seed) {
    const scenario = generateGraph(seed);
    let trial: GraphTrial;
    // Machines are costly to build, so the trials share them.
    const workflows = define(scenario.nodes, () => trial.outside);
    return (...rest) => {
      trial = new GraphTrial(scenario, workflows, ...rest);
      return trial;
    };
  },
};

class GraphTrial extends Operator {
  readonly outside = new Outside(this.world);
  readonly #excuses = new Excuses();
  #moves = 0;

  constructor(
    private readonly scenario: GraphScenario,
    private readonly workflows: Untyped[],
    plan: readonly Crash[],
    counts: Record<string, number>,
    sabotage?: Sabotage,
  ) {
    super(scenario, plan, counts, sabotage);
  }

  async run(): Promise<void> {
    const { world, scenario, ledger } = this;
    const [first, ...later] = scenario.rounds;
    for (const { id, isBroken } of scenario.nodes) if (isBroken) this.outside.broken.add(id);
    this.open();
    await this.rest();
    for (let left = MAX_TRIES; left > 0 && ledger.runs.size === 0 && !world.violation; left--)
      await this.#play(first);
    if (ledger.runs.size === 0) world.violate('the graph was never dispatched');
    for (const round of later) if (!world.violation) await this.#play(round);
    await this.#approveAll();
    await this.checkEnding();
  }

  protected code() {
    return { workflows: this.workflows };
  }

  protected downtime(): number {
    return this.world.random.pick([0, 3, 40]);
  }

  protected saved(): void {}

  #graph(): Graph {
    return new Graph(this.scenario.nodes, this.ledger.runs, this.ledger.store);
  }

  async #play({ moves, restartAfter }: Round): Promise<void> {
    const { world } = this;
    const before = this.#graph();
    const attempts: Attempt[] = [];
    const isAlone = moves.length === 1;
    world.note('round');
    for (const move of moves) this.after(move.delay, () => attempts.push(...this.#make(move, isAlone)));
    if (restartAfter !== undefined) this.after(restartAfter + 1, () => this.restart());
    await this.rest();
    if (attempts.length > 1) world.count('calls raced');
    if (isAlone)
      for (const attempt of attempts) world.check(attempt.intention.what, () => this.#judge(attempt, before));
    this.#checkLaws(before);
  }

  async #approveAll(): Promise<void> {
    for (let left = MAX_TRIES; left > 0 && !this.world.violation; left--) {
      const before = this.#graph();
      const gated = before.matching({ waitType: 'approval' });
      if (gated.length === 0) return;
      for (const { id } of gated)
        this.call({ what: `approve ${id}`, send: (client) => client.approve(id) }, 'direct', (outcome) => {
          // An earlier approval may have ended it.
          const hasMoved = this.ledger.runs.get(id) !== before.runs.get(id);
          assert.ok(outcome.is === 'lost' || hasMoved, `run ${id} is stuck at its gate`);
        });
      await this.rest();
      this.#checkLaws(before);
    }
  }

  #make(move: Move, isAlone: boolean): Attempt[] {
    const { world, scenario, outside } = this;
    const key = `m${++this.#moves}`;
    const situation = { world, scenario, outside, excuses: this.#excuses, graph: this.#graph(), key };
    const intention = PLANNERS[move.type](situation, move) ?? PLANNERS.rerun(situation, move);
    if (!intention) return [];
    const outcomes: Outcome[] = [];
    const send = () =>
      this.call(intention, move.route, (outcome) => {
        outcomes.push(outcome);
        if (outcome.is === 'lost' && move.repeats && intention.isRepeatable)
          this.after(world.random.int(0, 50), send);
        if (outcome.is === 'refused') {
          const isRight =
            intention.refusals?.includes(outcome.code) || (!isAlone && RACES.test(outcome.code));
          assert.ok(isRight, `it was refused with ${outcome.code}`);
        }
        if (outcome.is !== 'answered' || !isAlone || outcomes.length > 1) return;
        // A closing engine answers too, and leaves the rest of the sweep to the next.
        if (!this.isOpen || (outcome.route === 'inbox' && intention.isAnsweredEarly)) return;
        const lacking = intention.effect.lacking(this.#graph(), intention.follows);
        assert.ok(lacking.length === 0, `it was acknowledged, but is not on disk: ${lacking}`);
      });
    send();
    return [{ intention, outcomes }];
  }

  /** A call that was answered has had its whole effect once, one that was refused none, and any other all or none. */
  #judge({ intention, outcomes }: Attempt, before: Graph): void {
    const after = this.#graph();
    const { effect, what, promised = [] } = intention;
    const last = outcomes.at(-1);
    if (last?.is === 'refused' && last.wasQueued && promised.some(({ id }) => after.runs.has(id))) {
      this.world.count('a refused call left failed runs');
      checkFailedRuns(promised, last.code, before, after);
      return;
    }
    const [done, lacking, excess] = [effect.done(after), effect.lacking(after), effect.excess(after)];
    assert.ok(excess.length === 0, `it did too much: ${excess}`);
    assert.ok(last?.is !== 'refused' || done.length === 0, `it was refused, but did this: ${done}`);
    if (last?.is === 'lost')
      this.world.count(`a lost ${what.split(' ')[0]} did ${done.length > 0 ? 'all' : 'nothing'}`);
    if (last?.is !== 'answered' && done.length === 0) return;
    assert.ok(lacking.length === 0, `it was left half done: ${lacking}`);
    const premature = effect.premature(after);
    assert.ok(premature.length === 0, `it went out of order: ${premature}`);
    intention.check?.(after, outcomes[0].is === 'answered' ? outcomes[0].result : undefined);
  }

  #checkLaws(before: Graph): void {
    const { world } = this;
    const after = this.#graph();
    this.#excuses.endRound(after, this.outside);
    for (const law of LAWS)
      world.check('at rest', () => law({ world, before, after, excuses: this.#excuses }));
  }
}

/** A queued call that is refused leaves a failed run under each id that it gave out, and does nothing else. */
function checkFailedRuns(
  promised: readonly { id: string }[],
  code: string,
  before: Graph,
  after: Graph,
): void {
  for (const { id } of promised) {
    const run = after.runs.get(id);
    assert.ok(run && wasRefused(run.record) && run.error?.code === code, `${id} has not failed with ${code}`);
  }
  const excess = new Effect(before).add('created', promised).excess(after);
  assert.ok(excess.length === 0, `it did too much: ${excess}`);
}
