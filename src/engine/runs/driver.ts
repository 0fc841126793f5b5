import { NEEDS } from '../../../machines/needs.js';
import { needAt } from '../../../machines/position.js';
import { StepFailure } from '../../rules/failure.js';
import type { Program, Registry } from '../../rules/registry.js';
import { deadlineExceeded } from '../../rules/time.js';
import type { Kinds } from '../kinds/kind.js';
import type { Job, Scheduler, Steps } from '../scheduler.js';
import type { Sweeps } from '../sweeps/sweeps.js';
import type { Executor } from '../tasks/executor.js';
import type { Binder } from './binder.js';
import type { Run } from './run.js';
import type { Transitions } from './transitions.js';
import type { WorkingSet } from './working-set.js';

const DONE = { done: true, value: undefined } as const;

interface Parts {
  readonly kinds: Kinds;
  readonly runs: WorkingSet;
  readonly registry: Registry;
  readonly scheduler: Scheduler;
  readonly transitions: Transitions;
  readonly executor: Executor;
  readonly sweeps: Sweeps;
  readonly binder: Binder;
  /** True if the host takes the run over, to advance it later. Then it is not held. */
  postpones(run: Run): boolean;
}

/** Does what each run's position calls for. A transition, a restore and a deploy all end here. */
export class Driver {
  constructor(private readonly parts: Parts) {}

  /** The run is held until it has no more to do without a handler, a message or a timer. */
  advance(run: Run): void {
    run.isDue = true;
    if (!run.isHeld) this.#goOn(run);
  }

  #goOn(run: Run): void {
    const { scheduler, runs, registry, postpones } = this.parts;
    run.isHeld = run.revision !== registry.revision || (run.isDue && !postpones(run));
    if (run.isHeld) {
      scheduler.followUp(() => this.#drive(run));
      return;
    }
    const waiting = run.onRelease;
    run.onRelease = undefined;
    if (waiting) for (const resume of waiting) resume();
    runs.rest(run);
  }

  #drive(run: Run): ReturnType<Job> {
    const { registry, binder } = this.parts;
    try {
      const work = run.revision === registry.revision ? this.#meetNeed(run) : binder.bind(run);
      if (work) return this.#finish(run, work);
    } catch (failure) {
      this.#fail(run, failure);
    }
    this.#goOn(run);
  }

  /** No generator, which would make each step of the work twice as dear. */
  #finish(run: Run, work: Steps): Steps {
    return {
      next: () => {
        try {
          const step = work.next();
          if (!step.done) return step;
        } catch (failure) {
          this.#fail(run, failure);
        }
        this.#goOn(run);
        return DONE;
      },
    };
  }

  #meetNeed(run: Run): ReturnType<Job> {
    const { kinds, executor, sweeps } = this.parts;
    const { program, record, tasks } = run;
    run.isDue = false;
    const need = needAt(record);
    if (!program || need === undefined || NEEDS[need] === 'waits') return;
    if (tasks.length > 0 && need !== 'runScript') {
      for (const source of tasks) source.refresh?.();
      return executor.offer(run);
    }
    if (NEEDS[need] === 'begins' && executor.underWay(run).length === 0) {
      if (record.context.isPaused) return;
      const { id } = record;
      // What a step leaves behind is cleared away, and its children all exist, before anything else begins.
      if (sweeps.hasAny(id)) return this.#advanceAfterSweeps(id);
      this.#checkMayBegin(run, program);
    }
    // Only a compensating run can outlive its step, and its kind allows for that.
    const step = program.steps.get(record.step as string) as never;
    return kinds[record.kind as keyof Kinds].phases[record.phase]?.({ run, program, step });
  }

  #advanceAfterSweeps(id: string): void {
    this.parts.sweeps.afterAll(id, () => {
      const run = this.parts.runs.load(id);
      if (run) this.advance(run);
    });
  }

  #checkMayBegin(run: Run, { limits: { maxTransitions } }: Program): void {
    const { context, transitions } = run.record;
    const { now } = this.parts.scheduler;
    run.movesAsOf(now);
    if (context.deadlineAt !== undefined && context.deadlineAt <= now)
      throw deadlineExceeded(context.deadlineAt);
    if (transitions <= maxTransitions) return;
    throw new StepFailure(
      'limit_exceeded',
      `the run has entered more than maxTransitions (${maxTransitions}) steps.`,
    );
  }

  #fail(run: Run, thrown: unknown): void {
    // Its own rows, or those of a run whose result it needs.
    const isDamage = this.parts.runs.damaged.report(thrown);
    const failure = isDamage ? new StepFailure('store_corrupt', (thrown as Error).message) : thrown;
    if (!(failure instanceof StepFailure)) throw failure;
    this.parts.transitions.failStep(run, failure.at(run.record.workflow, run.record.step as string));
  }
}
