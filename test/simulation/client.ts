import assert from 'node:assert/strict';
import type { Engine } from '../../src/contract/api.js';
import { RUN_EVENT_TYPES } from '../../src/contract/events.js';
import { inputOf } from './input.js';
import { KINDS } from './kinds/index.js';
import type { Untyped } from './kinds/kind.js';
import type { SavedRun } from './saved-run.js';
import type { Action } from './scenario.js';
import type { World } from './world.js';

/**
 * The application that uses one engine. Whatever it is told must be on disk at that moment; `History` then
 * holds the disk to it for good.
 */
export class Client {
  isClosing = false;

  constructor(
    readonly world: World,
    readonly engine: Engine,
    private readonly callDelayMs = 0,
  ) {
    engine.on('error', (error) =>
      world.violate(`the engine stopped: ${(error.cause as Error)?.stack ?? error.message}`),
    );
    const heard = new Map<string, number>();
    for (const type of RUN_EVENT_TYPES) {
      engine.on(type, ({ id, step, at }) =>
        world.check(`event ${type} of ${id}`, () => {
          const key = `${id} ${type} ${step} ${at.getTime()}`;
          // The run may have been pruned already, and its id dispatched again.
          const timelines = world.history.all().flatMap((run) => (run.id === id ? run.timeline : []));
          const saved = timelines.filter(
            (one) => one[0] === type && one[1] === at.getTime() && one[2] === step,
          );
          heard.set(key, (heard.get(key) ?? 0) + 1);
          assert.ok(saved.length >= (heard.get(key) as number), 'it was reported, but is not on disk');
        }),
      );
    }
    engine.on('waiting', ({ id }) => this.#pokeAtTheLastMoment(world.history.latest(id) as SavedRun));
    for (const run of world.history.kept.values()) if (!run.isFinished) this.#watch(run);
  }

  dispatch({ workflow, id, priority }: Action & { type: 'dispatch' }, path: string, done: () => void): void {
    const { history, scenario } = this.world;
    // Actions may share an id, and each has an input of its own.
    const options = { id, priority, ifExists: 'ignore' } as const;
    const call = this.engine.dispatch(workflow, inputOf(scenario, workflow, path), options);
    const refusals = scenario.workflows[workflow].absentFrom === undefined ? [] : ['unknown_workflow'];
    this.call(`dispatch ${id ?? path}`, call, refusals, (given) => {
      const run = history.latest(given);
      assert.ok(run && given === (id ?? history.byPath(path)?.id), 'it was acknowledged, but is not on disk');
      done();
      this.#watch(run);
    });
  }

  cancel(run = this.#pick(({ isFinished }) => !isFinished)): void {
    if (!run) return;
    this.world.cancelled.add(run.id);
    this.call(`cancel ${run.id}`, this.engine.cancel(run.id), ['already_finished', 'unknown_run'], () => {
      // A run that is undoing its steps ignores it.
      const wasUndoing = (one: SavedRun) =>
        one.count('compensating') > (one.path === run.path ? run.count('compensating') : 0);
      const isSaved = run.isUndoing || this.reached(run).some((one) => one.isCancelled || wasUndoing(one));
      assert.ok(isSaved, 'it was acknowledged, but is not on disk');
    });
  }

  pause(run = this.#pick(({ isFinished }) => !isFinished)): void {
    if (run) this.#turn('pause', run);
  }

  resume(run = this.#pick(({ record, isFinished }) => record.context.isPaused && !isFinished)): void {
    if (run) this.#turn('resume', run);
  }

  pauseQueue(): void {
    this.call('pauseQueue', this.engine.pauseQueue('shared'), []);
  }

  resumeQueue(): void {
    this.call('resumeQueue', this.engine.resumeQueue('shared'), []);
  }

  /** For a signal or an answer. */
  send<Result>(call: () => Promise<Result>): Promise<Result> {
    if (this.callDelayMs === 0) return call();
    return new Promise<void>((resolve) => this.world.clock.after(this.callDelayMs, resolve)).then(call);
  }

  /** Sends some run a signal or an answer, whether or not it is waiting for one. */
  poke(): void {
    const targets = [...this.world.history.kept.values()].flatMap((run) =>
      run.spec.steps.filter(({ kind }) => KINDS[kind].poke && !run.isFinished).map((step) => ({ run, step })),
    );
    const { random } = this.world;
    const waiting = targets.filter(({ run, step }) => run.current?.step === step);
    const target = random.pick(waiting.length > 0 && random.chance(0.6) ? waiting : targets);
    if (target) KINDS[target.step.kind].poke?.(this, target.run, target.step);
  }

  retry(dependencies: boolean, run = this.#pick((one) => one.status === 'failed')): void {
    if (!run) return;
    const { world } = this;
    world.epoch++;
    const refusals = ['not_failed', 'unknown_run', 'unknown_step', 'unknown_workflow', 'compensated'];
    this.call(`retry ${run.id}`, this.engine.retry(run.id, { dependencies }), refusals, () => {
      const wasRetried = this.reached(run).some(
        (one) => one.count('retried') > (one.path === run.path ? run.count('retried') : 0),
      );
      assert.ok(wasRetried, 'it was acknowledged, but is not on disk');
    });
  }

  prune(olderThan: number): void {
    const { world } = this;
    const widen = () => {
      world.prunableUntil = Math.max(world.prunableUntil, world.clock.now - olderThan);
    };
    widen();
    this.call(`prune ${olderThan}`, this.engine.prune({ olderThan }), [], widen);
  }

  inspect(): void {
    const { history } = this.world;
    const run = this.#pick(() => true);
    if (!run) return;
    this.call(`status ${run.id}`, this.engine.status(run.id), [], (details) => {
      if (details === undefined) return assert.notEqual(history.kept.get(run.id)?.path, run.path);
      const saved = history.byPath(details.state.path as string);
      // A later tick, which may share the commit, overwrites some keys.
      if (saved && saved.state.ticks > (details.state.ticks as number)) return;
      for (const [key, value] of Object.entries(details.state))
        assert.deepEqual(value, saved?.state[key], `it showed ${key}, which is not on disk`);
    });
    const atCall = new Map(history.kept);
    this.call('list', this.engine.list({ limit: 1000 }), [], ({ runs }) => {
      for (const { id, status } of runs) {
        const saved = history.latest(id);
        assert.ok(saved, `it showed ${id}, which is not on disk`);
        // As with `status`, a later change may share the commit that it waited for.
        if (saved === atCall.get(id))
          assert.equal(status, saved.status, `it showed ${id} as it is not on disk`);
      }
    });
  }

  /** For when nothing more will happen by itself. False if no run is waiting for the outside world. */
  nudge(): boolean {
    const { world } = this;
    const before = world.calls.size;
    if (world.queues.isPaused('shared')) {
      this.resumeQueue();
      return true;
    }
    for (const run of world.history.kept.values()) {
      const { current, record } = run;
      // One with a timer should have finished or moved on by now.
      if (!current || run.isFinished || (run.wakeAt ?? run.deadlineAt) !== undefined) continue;
      if (record.context.isPaused) this.resume(run);
      else if (record.phase === 'waiting') KINDS[current.step.kind].nudge?.(this, { world, run, ...current });
    }
    return world.calls.size > before;
  }

  /** `refusals` are the error codes that a race may rightly give. */
  call<Result>(
    what: string,
    call: Promise<Result>,
    refusals: string[],
    check?: (result: Result) => void,
  ): void {
    const { world } = this;
    const entry = { what };
    world.note('call', what);
    world.calls.add(entry);
    call.then(
      (result) => {
        world.calls.delete(entry);
        world.note('answer', what);
        world.check(what, () => check?.(result));
      },
      (error) => {
        world.calls.delete(entry);
        world.note('refusal', `${what}: ${error.code}`);
        if (refusals.includes(error.code) || (this.isClosing && error.code === 'engine_closed')) return;
        world.violate(`${what}: ${error.code ?? error.stack}: ${error.message}`);
      },
    );
  }

  /** The same run, as the disk last had it. */
  now(run: SavedRun): SavedRun {
    return this.world.history.byPath(run.path) as SavedRun;
  }

  /** Those that a call may have reached: the run may have been pruned meanwhile, and its id dispatched again. */
  reached(run: SavedRun): SavedRun[] {
    return [this.now(run), this.world.history.latest(run.id) as SavedRun];
  }

  /** If it is pruned before a dispatch under its id, a message reaches a new run, whose messages count from 0 again. */
  mayBeReplaced({ id }: SavedRun): boolean {
    return [...this.world.calls].some(({ what }) => what === `dispatch ${id}`);
  }

  #pokeAtTheLastMoment(run: SavedRun): void {
    const { clock, random } = this.world;
    const { wakeAt } = run;
    const step = run.current?.step;
    if (!step || !KINDS[step.kind].poke || wakeAt === undefined || random.chance(0.5)) return;
    clock.at(wakeAt - 1, () => {
      if (!this.isClosing && this.world.history.kept.get(run.id)?.path === run.path)
        KINDS[step.kind].poke(this, this.now(run), step);
    });
  }

  #watch(run: SavedRun): void {
    if (this.isClosing) return;
    const { history } = this.world;
    const outcome = this.engine.result(run.id).then(
      (state) => ({ state }),
      (error) => (['engine_closed', 'unknown_run'].includes(error.code) ? Promise.reject(error) : { error }),
    );
    this.call(`result ${run.id}`, outcome, ['unknown_run'], ({ state, error }: Untyped) => {
      if (error) {
        const ending = error.code === 'cancelled' ? 'cancelled' : 'failed';
        const runs = [this.now(run), history.latest(run.id)];
        return assert.ok(
          runs.some((one) => one?.count(ending)),
          `it gave ${error.code}, which is not on disk`,
        );
      }
      const saved = history.byPath(state.path);
      assert.deepEqual([saved?.status, saved?.state], ['completed', state], 'its answer is not on disk');
    });
  }

  #turn(way: 'pause' | 'resume', run: SavedRun): void {
    this.call(`${way} ${run.id}`, this.engine[way](run.id), ['already_finished', 'unknown_run'], () => {
      const causes = [`${way}d`, 'compensating', 'failed'];
      const wasSo = run.record.context.isPaused === (way === 'pause') || run.isUndoing;
      const hasTurned = (one: SavedRun) =>
        one.count(...causes) > (one.path === run.path ? run.count(...causes) : 0);
      assert.ok(wasSo || this.reached(run).some(hasTurned), 'it was acknowledged, but is not on disk');
    });
  }

  #pick(isWanted: (run: SavedRun) => boolean): SavedRun | undefined {
    return this.world.random.pick([...this.world.history.kept.values()].filter(isWanted));
  }
}
