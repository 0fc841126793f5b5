import assert from 'node:assert/strict';
import { NonRetryableError } from '../../src/index.js';
import type { Behaviour } from './conduct.js';
import { type Stop, ticksAfter } from './course.js';
import type { Untyped } from './kinds/kind.js';
import { checkProbeStart, checkUndoStart, Undos } from './laws/compensation.js';
import type { SavedRun, Stay } from './saved-run.js';
import type { World } from './world.js';

interface Call extends Behaviour {
  readonly role: 'step' | 'undo' | 'onCancel';
  readonly state: Untyped;
  readonly context: Untyped;
  readonly edition: number;
  /** What the undo of a script's call was given. */
  readonly value?: unknown;
}

/** All calls for one step, item, branch or undo, on one visit of one run. */
export class Task {
  key: string | undefined;
  /** What it returned while it was still wanted. */
  readonly values = new Set<string>();
  /** What it returned after it was aborted. */
  readonly lateValues = new Set<string>();
  readonly failedAt = new Map<number, number>();
  gaveUp = false;
  firstCall?: { readonly number: number; readonly life: number };
  /** The calls that have not thrown, in the last life that made any. Those stand for what an earlier life lost. */
  #acting = { life: 0, calls: 0 };
  /** The last call, unless it failed. */
  last?: {
    readonly epoch: number;
    readonly retries: number;
    readonly wasAhead: boolean;
    readonly signal: AbortSignal;
  };

  /** The life in which it had its effect, or may have, whether or not the engine was there to hear it. */
  get actedIn(): number | undefined {
    return this.#acting.calls > 0 ? this.#acting.life : undefined;
  }

  /** Gives what to call if it throws. */
  begin(number: number, life: number): () => void {
    this.firstCall ??= { number, life };
    if (this.#acting.life !== life) this.#acting = { life, calls: 0 };
    const acting = this.#acting;
    acting.calls++;
    return () => void acting.calls--;
  }

  checkReturned(value: string, mayBeLate = false): void {
    const wasReturned = this.values.has(value) || (mayBeLate && this.lateValues.has(value));
    assert.ok(wasReturned, `its handler never returned the saved result, ${value}`);
  }

  checkGaveUp(): void {
    assert.ok(this.gaveUp, 'it failed with attempts left');
  }
}

/** Plays every handler, and checks each call against the disk at the moment it starts. */
export class Handlers {
  readonly #tasks = new Map<string, Task>();
  readonly #keyOwners = new Map<string, string>();
  #calls = 0;

  constructor(private readonly world: World) {}

  /** `part` is the index of an item or a branch, or `undo`. */
  taskOf({ path }: SavedRun, stop: Stop, part: number | string = 'step'): Task {
    // An undo sees the state after its step.
    const ticks = part === 'undo' ? ticksAfter(stop) : stop.ticks;
    return this.#task(`${path} ${stop.call?.name ?? stop.step.name}@${ticks} ${part}`);
  }

  call(call: Call, wrap: (value: string) => unknown): unknown {
    const { world } = this;
    const { state, context, conduct, policy, edition, role } = call;
    const { attempt, idempotencyKey, signal } = context;
    const name = `${state.path} ${call.call ?? context.step}@${state.ticks} ${context.index ?? role}`;
    const task = this.#task(name);
    world.note('handler', `${name}, attempt ${attempt}${signal.aborted ? ', aborted' : ''}`);
    if (signal.aborted) world.count('run again with an aborted signal');
    world.check(`handler ${name}`, () => this.#checkStart(name, task, call));
    const run = world.history.kept.get(context.id);
    const thisCall = {
      epoch: world.epoch,
      retries: this.#retriesOf(run),
      wasAhead: this.#isAhead(run),
      signal,
    };
    Object.assign(task, { key: idempotencyKey, last: thisCall });
    const threw = task.begin(++this.#calls, world.life);
    const leaveQueue =
      policy.queue === undefined
        ? undefined
        : world.queues.enter(policy.queue, policy.queueKey?.(state), signal);

    const fail = (isFatal: boolean, at: number): void => {
      if (task.last === thisCall) task.last = undefined;
      if (!task.failedAt.has(attempt)) task.failedAt.set(attempt, at);
      task.gaveUp ||= isFatal || attempt === policy.maxAttempts;
    };
    const timeIsUpAt = world.clock.now + (policy.timeout ?? Infinity);
    signal.addEventListener('abort', () => {
      if (signal.reason.name !== 'TimeoutError') return;
      if (world.clock.now < timeIsUpAt) world.violate(`handler ${name}: it timed out early`);
      world.count('a handler timed out');
      fail(false, timeIsUpAt);
    });

    // No two calls return the same, so a saved value shows which call it came from.
    const value = `call ${this.#calls} of edition ${edition}${conduct.isBulky ? '.'.repeat(1100) : ''}`;
    if (conduct.emits) context.emit(value);
    const end = (): unknown => {
      leaveQueue?.();
      const isFatal = conduct.isBroken && !world.hasHealed;
      if (!isFatal && (attempt > conduct.failingAttempts || world.hasHealed)) {
        (signal.aborted ? task.lateValues : task.values).add(value);
        return wrap(value);
      }
      threw();
      fail(isFatal, world.clock.now);
      // A real stack would differ between replays.
      throw Object.assign(new (isFatal ? NonRetryableError : Error)('planned'), { stack: 'planned' });
    };
    const { takesMs } = conduct;
    if (takesMs === undefined) return end();
    return new Promise<void>((resolve) => world.clock.after(world.random.int(0, takesMs), resolve)).then(end);
  }

  /** A handler may start ahead of the commit that has its run's retry. */
  #isAhead(run: SavedRun | undefined): boolean {
    return run?.status === 'failed' && this.world.isCalling(/^retry /);
  }

  #retriesOf(run: SavedRun | undefined): number {
    return (run?.count('retried') ?? 0) + Number(this.#isAhead(run));
  }

  #task(name: string): Task {
    const task = this.#tasks.get(name) ?? new Task();
    this.#tasks.set(name, task);
    return task;
  }

  #checkStart(name: string, task: Task, call: Call): void {
    const { history, clock, epoch } = this.world;
    const { id, attempt, idempotencyKey } = call.context;
    const run = history.kept.get(id);
    assert.ok(run?.path === call.state.path && run, 'it started before its run was on disk');

    this.world.repeats.checkStart(name, run, call.context, call.policy.queue);
    assert.equal(idempotencyKey, task.key ?? idempotencyKey, 'its idempotency key changed');
    const owner = this.#keyOwners.get(idempotencyKey) ?? name;
    assert.equal(owner, name, 'another handler has its idempotency key');
    this.#keyOwners.set(idempotencyKey, name);

    const isProbe = run.record.phase === 'undoing' && call.context.signal.aborted;
    if (call.role !== 'step') this.#checkCleanup(run, task, call);
    else if (isProbe) checkProbeStart(this.world, run, task);
    else this.#checkForward(run, call);
    // A retry with dependencies may reach the run long after it was called.
    // Or it may have failed and been retried once more, all ahead of the disk.
    const mayHaveFailedAgain = task.last?.wasAhead && this.world.isCalling(/^retry /);
    const isSameTry =
      task.last?.epoch === epoch && task.last.retries === this.#retriesOf(run) && !mayHaveFailedAgain;
    assert.ok(!isSameTry || task.last?.signal.aborted, 'it ran twice, with no crash between');
    assert.ok(attempt <= call.policy.maxAttempts, 'it has had all its attempts');
    if (attempt > 1) {
      const dueAt = (task.failedAt.get(attempt - 1) ?? Infinity) + call.policy.backoff;
      assert.ok(clock.now >= dueAt, `attempt ${attempt} came before its time`);
    }
  }

  #checkForward(run: SavedRun, { state, context, call }: Call): void {
    const { world } = this;
    const { id, step, index, attempt, signal } = context;
    const { record } = run;
    const isThis = (stop?: Stop) => stop?.step.name === step && stop?.ticks === state.ticks;
    // Rows past the count are those of an earlier step, which a sweep is deleting.
    const item =
      index < record.itemCount && isThis(run.current) ? world.history.store.items.get(id, index) : undefined;
    assert.ok(!run.completed.some(isThis) && item?.[0] !== 'succeeded', 'a saved step ran again');
    if (call !== undefined && isThis(run.current)) this.#checkUnsaved(run, call);
    assert.ok(run.status !== 'cancelled' && !record.wasCompensated, 'its run has been ended');
    const isPaused = record.context.isPaused && !world.isCalling(/^(resume|retry) /);
    assert.ok(!isPaused, 'it started while its run was paused');
    // Only running it again can tell whether a handler that was cut short has had its effect.
    const isSettling = record.phase === 'settling' && signal.aborted && isThis(run.current);
    assert.ok(!run.isUndoing || isSettling || world.isCalling(/^retry /), 'it went forward while undoing');

    if (world.scenario.options.durability !== 'step' || isSettling) return;
    const open = [...world.history.store.calls.openOf(record)].find(({ name }) => name === call);
    const itemAttempt = item?.[0] === 'retrying' ? item[1] : 1;
    const savedAttempt = open?.step?.attempt ?? (index === undefined ? record.context.attempt : itemAttempt);
    assert.deepEqual(
      { step, attempt, status: 'running', state: { ...state } },
      { step: run.step, attempt: savedAttempt, status: run.status, state: run.state },
      'it started before all that led to it was on disk',
    );
  }

  /** A retry makes again what a script did after its failure, and only a script that tidies does anything then. */
  #checkUnsaved(run: SavedRun, call: string): void {
    const { step, calls } = run.current as Stay;
    const retries = this.#retriesOf(run);
    const isSaved = calls.some(([name, before]) => name === call && !(step.tidy && before < retries));
    assert.ok(!isSaved, 'a saved call ran again');
  }

  /** In either mode, these never run ahead of the disk. */
  #checkCleanup(run: SavedRun, task: Task, { role, state, context, value }: Call): void {
    const { phase } = run.record;
    assert.deepEqual(
      [run.status, phase, run.record.context.attempt],
      ['compensating', role === 'undo' ? 'undoing' : 'onCancel', context.attempt],
      'it started before all that led to it was on disk',
    );
    if (role === 'undo') checkUndoStart(this.world, run, task, state, value);
    else assert.deepEqual(new Undos(this.world, run).stack, [], 'it came before the undos');
  }
}
