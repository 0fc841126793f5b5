import { type RunDetails, WaitstateError } from 'waitstate';
import { createTestEngine, type TestEngine } from 'waitstate/testing';
import { Bank, type Charge } from './bank.js';
import type { Scenario } from './scenario.js';
import { inputOf, quote, type Release, stepsOf, workflowsOf } from './workflows.js';

const ID = 'order';
const FINISHED = ['completed', 'failed', 'cancelled'];
/** What an operator who calls at any moment may be told. */
const REFUSALS = [
  'already_finished',
  'not_failed',
  'not_finished',
  'compensated',
  'no_history',
  'unknown_workflow',
  'unknown_step',
  'wait_unsatisfiable',
];
const LONGEST_UNDOING_S = 600;

/** Plays a scenario, has the run undone, and throws the first law that was broken, with all that led to it. */
export async function play(scenario: Scenario): Promise<void> {
  await using engine = await createTestEngine({
    now: new Date(0),
    idleTimeout: '60s',
    concurrency: scenario.concurrency,
    maxRecoveries: 100,
    ...(scenario.isForgetful && { workingSet: 0 }),
  });
  const trial = new Trial(engine, scenario);
  await trial.play().catch((error) => trial.bank.complaints.push(error.stack));
  const { complaints, log } = trial.bank;
  if (complaints.length > 0) throw new Error([complaints[0], '', ...log].join('\n'));
}

class Trial {
  readonly bank: Bank;
  readonly #held: { held: string[] };
  /** For each rerun, the first stage whose work it may have had done again. */
  readonly #reruns: number[] = [];
  #isCodeGone = false;
  #crashing: Promise<void> | undefined;

  constructor(
    private readonly engine: TestEngine,
    private readonly scenario: Scenario,
  ) {
    this.bank = new Bank(scenario.conducts, () => engine.now().getTime());
    this.#held = { held: stepsOf(scenario.plan) };
  }

  async play(): Promise<void> {
    const { engine, bank, scenario } = this;
    for (const flow of workflowsOf(scenario, bank, 'first')) await engine.register(flow);
    await engine.dispatch(quote, {}, { id: 'quote' });
    await engine.dispatch('order', inputOf(scenario.plan), { id: ID });
    await this.#wait(0);
    for (const move of scenario.moves) {
      await this.#make(move);
      if (!move.isHasty) await this.#wait(0);
    }

    bank.isRefusingRefunds ||= scenario.endsInOutage;
    await this.#make({ is: 'cancel' });
    if (scenario.lastMove !== 'nothing') await this.#make({ is: scenario.lastMove, after: 0 });
    if (this.#isCodeGone) await this.#make({ is: 'deploy', release: 'first' });
    await this.#undo(({ status }) => status === 'failed');
    await this.#checkRefundedOrListed();

    bank.note('the outage ends');
    bank.isRefusingRefunds = false;
    const hasListed = ({ compensationErrors }: RunDetails) => compensationErrors?.length > 0;
    await this.#undo(hasListed);
    // A replay stops at an item that never ended, so the items behind it take the code that made them.
    if (scenario.moves.some(({ release }) => release === 'reversed'))
      for (const release of ['first', 'reversed']) {
        await this.#make({ is: 'deploy', release });
        await this.#undo(hasListed);
      }
    for (const { compensationErrors: [listed] = [] } of await this.#runs())
      if (listed) bank.complaints.push(`Still listed after compensate: ${JSON.stringify(listed)}`);
    await this.#checkRefundedOrListed();
    this.#checkChargedOnce();
  }

  async #make(move): Promise<void> {
    const { engine, bank } = this;
    bank.note(JSON.stringify(move));
    switch (move.is) {
      case 'wait':
        return this.#wait(move.seconds);
      case 'retry':
        return this.#ask(() => engine.retry(ID, { dependencies: move.dependencies }));
      case 'rerun':
        return this.#ask(() => this.#rerun(move));
      case 'rerun the quote':
        this.#reruns.push(0);
        return this.#ask(() => engine.rerun('quote', { dependents: true }));
      case 'cancel':
      case 'compensate':
        return this.#ask(() => engine[move.is](ID));
      case 'outage':
        bank.isRefusingRefunds = !bank.isRefusingRefunds;
        return;
      case 'crash at a request': {
        let left = move.after;
        bank.cutsOff = () => left-- === 0 && this.#crash() !== undefined;
        return;
      }
      case 'deploy':
        this.#isCodeGone = move.release === 'gone';
        return this.#crash(move.release);
      default:
        return this.#crash();
    }
  }

  /** To the first step, to a stage, or to a call of a script. */
  async #rerun({ place, interrupt }): Promise<void> {
    const visits = (await this.engine.history(ID)).filter(({ step }) => step.startsWith('stage'));
    const places = visits.flatMap(({ step, calls = [] }) => [
      step,
      ...calls.map(({ name, occurrence }) => ({ step, call: name, occurrence })),
    ]);
    const from = [undefined, ...places][place % (places.length + 1)];
    const step = typeof from === 'object' ? from.step : from;
    this.bank.note(`from ${JSON.stringify(from)}`);
    this.#reruns.push(step && this.scenario.plan.laps === 1 ? stageOf(step) : 0);
    await this.engine.rerun(ID, { from, interrupt }).catch((error) => {
      if (error.code !== 'engine_closed') this.#reruns.pop();
      throw error;
    });
  }

  #crash(release?: Release | 'gone'): Promise<void> {
    const { engine, bank, scenario } = this;
    bank.note('crash');
    const crash = (): Promise<void> => {
      const workflows = release === 'gone' ? [quote] : release && workflowsOf(scenario, bank, release);
      bank.hangUp();
      return engine.crash(workflows && { workflows });
    };
    const crashing = (this.#crashing?.then(crash) ?? crash()).then(() => {
      if (this.#crashing === crashing) this.#crashing = undefined;
    });
    this.#crashing = crashing;
    return crashing;
  }

  /** A crash may leave a call unanswered, whether it took effect or not. */
  async #ask(call: () => Promise<unknown>): Promise<void> {
    while (this.#crashing) await this.#crashing;
    await call().catch((error) => {
      if (!(error instanceof WaitstateError && [...REFUSALS, 'engine_closed'].includes(error.code)))
        throw error;
      this.bank.note(`refused: ${error.code}`);
    });
  }

  /** Moves the clock, and has the bank answer its slow requests on the way. */
  async #wait(seconds: number): Promise<void> {
    const { engine, bank } = this;
    const end = engine.now().getTime() + seconds * 1000;
    do {
      await engine.advance(Math.min(end, bank.nextAnswerAt) - engine.now().getTime(), this.#held);
      if (bank.nextAnswerAt > end) continue;
      bank.answerThoseDue();
      await engine.runUntilIdle(this.#held);
    } while (engine.now().getTime() < end);
  }

  /** Calls `compensate` once on each run that `needsIt`, until all have finished and the bank has answered all. */
  async #undo(needsIt: (run: RunDetails) => boolean): Promise<void> {
    const { engine, bank } = this;
    const asked = new Set<string>();
    for (let seconds = 0; seconds < LONGEST_UNDOING_S; ) {
      await this.#wait(0);
      const runs = await this.#runs();
      const order = runs.find(({ id }) => id === ID);
      const next = runs.find((run) => FINISHED.includes(run.status) && needsIt(run) && !asked.has(run.id));
      if (![...FINISHED, 'compensating'].includes(order.status)) await this.#ask(() => engine.cancel(ID));
      else if (next) {
        bank.note(`compensate ${next.workflow}`);
        await this.#ask(() => engine.compensate(next.id).then(() => asked.add(next.id)));
      } else if (bank.nextAnswerAt === Infinity && runs.every(({ status }) => FINISHED.includes(status)))
        return;
      else await this.#wait(20);
      seconds += 10;
    }
    const statuses = (await this.#runs()).map(({ workflow, status }) => `${workflow} is ${status}`);
    throw new Error(`The undoing never ended: ${statuses.join(', ')}`);
  }

  async #runs(): Promise<RunDetails[]> {
    const { runs } = await this.engine.list({ limit: 1000 });
    return Promise.all(runs.map(({ id }) => this.engine.status(id)));
  }

  /** The charge of a child that has completed is for its parent to refund. */
  async #checkRefundedOrListed(): Promise<void> {
    const runs = new Map((await this.#runs()).map((run) => [run.id, run]));
    const isListed = ({ id, work }: Charge): boolean => {
      const [stage, , , label] = work.split('/');
      const isChilds = id !== ID && runs.get(id).status !== 'completed';
      const { compensationErrors = [] } = runs.get(isChilds ? id : ID);
      return compensationErrors.some(
        ({ step, call }) =>
          isChilds || (step === stage && (call === undefined || call.split(' ')[0] === label)),
      );
    };
    for (const charge of this.bank.charges.values())
      if (charge.refundKeys.size === 0 && !isListed(charge))
        this.bank.complaints.push(`Neither refunded nor listed: ${charge.work}`);
  }

  /** Only a rerun may have work done again. */
  #checkChargedOnce(): void {
    const works = [...this.bank.charges.values()].map(({ work }) => work);
    for (const work of new Set(works)) {
      const reruns = this.#reruns.filter((first) => first <= stageOf(work)).length;
      if (works.filter((other) => other === work).length > 1 + reruns)
        this.bank.complaints.push(`Charged again under a new key: ${work}`);
    }
  }
}

const stageOf = (name: string): number => Number.parseInt(name.slice('stage'.length), 10);
