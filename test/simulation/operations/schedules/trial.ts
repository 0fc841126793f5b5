import assert from 'node:assert/strict';
import type { EngineOptions } from '../../../../src/contract/api.js';
import { NonRetryableError, workflow } from '../../../../src/index.js';
import { loadCron } from '../../../../src/rules/schedules/cron.js';
import type { ScheduleRow } from '../../../../src/store/schedules.js';
import type { Crash, Sabotage } from '../../host.js';
import type { Family } from '../../simulate.js';
import type { Saved } from '../ledger.js';
import { Operator, type Route } from '../operator.js';
import { Diary, type Span, ticksIn } from './diary.js';
import { checkStart, LAWS } from './laws.js';
import { type Action, generateSchedules, PERIOD_MS, type ScheduleScenario, START } from './scenario.js';

// Far more than the longest backfill takes, one run after another.
const MAX_CALM_PERIODS = 60;

let playing: ScheduleTrial;
const job = workflow<{ at: number }>('job').step('work', () => playing.work());

/** Schedules that tick each second, through outages, pauses, backfills and prunes. */
export const SCHEDULES: Family = {
  name: 'schedules',
  warnings: [],
  generate: generateSchedules,
  trialsOf:
    (seed) =>
    (...rest) =>
      new ScheduleTrial(generateSchedules(seed), ...rest),
};

class ScheduleTrial extends Operator {
  readonly #diaries: Map<string, Diary>;
  readonly #lives: Span[] = [];
  readonly #outages: Span[] = [];

  constructor(
    private readonly scenario: ScheduleScenario,
    plan: readonly Crash[],
    counts: Record<string, number>,
    sabotage?: Sabotage,
  ) {
    super(scenario, plan, counts, sabotage);
    this.#diaries = new Map(scenario.schedules.map((spec) => [spec.name, new Diary(spec)]));
  }

  async run(): Promise<void> {
    const { world, scenario, ledger } = this;
    // A real import takes any number of turns, which no seed could replay.
    await loadCron();
    playing = this;
    world.clock.now = START;
    for (const action of scenario.actions) this.after(action.at - START, () => this.#perform(action));
    this.open();

    // Long enough for the last pause and the last outage to end.
    const horizon = scenario.calmAt + 3 * PERIOD_MS;
    const isWorking = () =>
      !this.isOpen ||
      ledger.sweepsUnderWay().size > 0 ||
      [...ledger.runs.values()].some((run) => !run.isFinished);
    let wait = horizon + PERIOD_MS - START;
    for (let left = MAX_CALM_PERIODS; left > 0 && !world.violation; left--) {
      let isOver = false;
      this.after(wait, () => (isOver = true));
      await this.runUntil(() => isOver);
      if (!isWorking() && this.#isSeen(horizon)) break;
      wait = PERIOD_MS;
    }
    // Or the engine would never come to rest.
    for (const diary of this.#diaries.values()) this.#pause(diary, 'direct', Infinity);
    await this.rest();
    for (const diary of this.#diaries.values()) {
      const row = ledger.store.schedules.get(diary.spec.name) as ScheduleRow;
      const ending = { world, diary, row, lives: this.#lives, outages: this.#outages, horizon };
      for (const law of LAWS) world.check(`schedule ${diary.spec.name}`, () => law(ending));
    }
    await this.checkEnding();
  }

  /** Some runs outlast the next tick, or the next two. */
  async work(): Promise<void> {
    const { clock, random } = this.world;
    const duration = this.#isCalm
      ? 0
      : random.pick([0, 5, 5, PERIOD_MS - 10, 1.2 * PERIOD_MS, 2.3 * PERIOD_MS]);
    await new Promise<void>((resolve) => clock.after(duration, resolve));
    if (random.chance(0.2)) throw new NonRetryableError('broken');
  }

  protected code(): Partial<EngineOptions> {
    const schedules = this.scenario.schedules.map(({ name, isCron, overlap, catchUp }) => {
      const timing = isCron ? { cron: '* * * * * *' } : { every: PERIOD_MS };
      return [
        name,
        { workflow: job, ...timing, overlap, catchUp, input: ({ at }) => ({ at: at.getTime() }) },
      ];
    });
    return { schedules: Object.fromEntries(schedules) };
  }

  protected downtime(): number {
    const { clock, random } = this.world;
    const duration = random.pick(this.#isCalm ? [0, 3] : [0, 3, 40, 1.1 * PERIOD_MS, 2.6 * PERIOD_MS]);
    this.#endLife();
    this.#outages.push({ from: clock.now, until: clock.now + duration });
    return duration;
  }

  protected override open(): void {
    this.#lives.push({ from: this.world.clock.now, until: Infinity });
    super.open();
  }

  protected saved(created: readonly Saved[]): void {
    const { world, ledger } = this;
    for (const [name, diary] of this.#diaries)
      if (diary.declaredAt === Infinity && ledger.store.schedules.get(name))
        diary.declaredAt = world.clock.now;
    for (const run of created.toSorted((a, b) => a.record.sequence - b.record.sequence)) {
      const diary = this.#diaries.get(run.tags?.schedule as string) as Diary;
      world.check(`run ${run.id}`, () => checkStart(world, diary, run, ledger.runs));
    }
  }

  get #isCalm(): boolean {
    return this.world.clock.now >= this.scenario.calmAt;
  }

  #isSeen(time: number): boolean {
    const { schedules } = this.ledger.store;
    return [...this.#diaries.keys()].every(
      (name) => schedules.get(name)?.isPaused === false && (schedules.get(name)?.nextAt as number) > time,
    );
  }

  #endLife(): void {
    const life = this.#lives.at(-1) as Span;
    life.until = Math.min(life.until, this.world.clock.now);
  }

  #perform(action: Action): void {
    const diary = this.#diaries.get(action.schedule) as Diary;
    if (action.type === 'pause') this.#pause(diary, action.route, action.duration);
    else if (action.type === 'backfill') this.#backfill(diary, action);
    else if (action.type === 'prune') this.prune();
    else if (this.isOpen) {
      this.#endLife();
      this.restart();
    }
  }

  #pause({ spec, pauses }: Diary, route: Route, duration: number): void {
    const { clock } = this.world;
    const perhaps = { from: clock.now, until: Infinity };
    const surely = { from: Infinity, until: Infinity };
    const resume = () => {
      surely.until = clock.now;
      this.#insist('resumeSchedule', spec.name, route, () => (perhaps.until = clock.now));
    };
    pauses.push({ perhaps, surely });
    this.#insist('pauseSchedule', spec.name, route, () => {
      surely.from = clock.now;
      if (duration < Infinity) this.after(duration, resume);
    });
  }

  /** As an application would, it repeats a call that got no answer. */
  #insist(call: 'pauseSchedule' | 'resumeSchedule', name: string, route: Route, answered: () => void): void {
    this.call({ what: `${call} ${name}`, send: (client) => client[call](name) }, route, (outcome) => {
      if (outcome.is === 'lost') return this.after(0, () => this.#insist(call, name, route, answered));
      assert.equal(outcome.is, 'answered');
      const isSaved = this.ledger.store.schedules.get(name)?.isPaused === (call === 'pauseSchedule');
      assert.ok(isSaved, 'it was acknowledged, but is not on disk');
      answered();
    });
  }

  #backfill(diary: Diary, { from, to, route }: Action & { type: 'backfill' }): void {
    const { name } = diary.spec;
    const ticks = ticksIn({ from, until: Math.min(to - 1, this.world.clock.now) });
    const backfill = { ticks, startedBefore: new Set(diary.started.keys()) };
    diary.backfills.push(backfill);
    const send = (client) => client.backfill(name, { from, to });
    this.call({ what: `backfill ${name} ${from} to ${to}`, send }, route, (outcome) => {
      assert.notEqual(outcome.is, 'refused');
      Object.assign(backfill, { outcome });
    });
  }
}
