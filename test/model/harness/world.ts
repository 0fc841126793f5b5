import { type AnyWorkflow, type Engine, type StepContext, workflow } from 'waitstate';
import type { InspectionEvent } from 'xstate';
import { Disk } from '../../simulation/disk.js';
import { ManualClock } from '../../support/manual-clock.js';
import { startOn } from '../../support/start.js';
import { type Expected, type Model, RUN } from './model.js';
import { workflowIn } from './stage.js';

/** The body of a handler that runs until a move ends it by its key. An abort ends it too, unless it is deaf. */
export type Hold = (key: string, context: StepContext, options?: { isDeaf: boolean }) => Promise<unknown>;

export interface Handlers {
  readonly hold: Hold;
  /** Notes that a step was undone. */
  undo(state: object, context: StepContext): void;
}

export interface Manner {
  /** The engine is restarted after each move. */
  readonly restarts: boolean;
  /** The engine is given `inspect`, and so takes no transition from memory. */
  readonly isInspected: boolean;
}

/** The real engine on a simulated disk, with the clock and every handler in the test's hands. */
export class World {
  engine!: Engine;
  readonly clock = new ManualClock();
  readonly workflow: AnyWorkflow;
  /** What the actor of `RUN` did, as told to `inspect`. */
  readonly inspected: InspectionEvent[] = [];
  /** The edges that the actor of `RUN` took without asking its machine. */
  readonly remembered: string[] = [];
  readonly idempotencyKeys = new Map<string, Set<string>>();
  readonly undone: Expected['undone'][number][] = [];
  /** The pass that the rules say the run is in. */
  pass = 0;
  /** Called in the middle of each transition of `RUN`. */
  onTransition: ((snapshot) => void) | undefined;
  readonly #disk = new Disk();
  // One for all its engines, so that a timer which outlives `close` still fires.
  readonly #environment = this.clock.environment();
  readonly #deployed = new Map<string, AnyWorkflow>();
  readonly #held = new Map<string, { context: StepContext; resolve; reject }>();
  #happenings = 0;

  constructor(
    model: Model,
    readonly manner: Manner,
  ) {
    this.workflow = workflowIn(this, model);
    this.#deployed.set('model', this.workflow);
  }

  readonly hold: Hold = (key, context, { isDeaf } = { isDeaf: false }) =>
    new Promise((resolve, reject) => {
      this.#happenings++;
      const visit = `${key} in pass ${this.pass}`;
      const keys = this.idempotencyKeys.get(visit) ?? new Set();
      this.idempotencyKeys.set(visit, keys.add(context.idempotencyKey));
      const handler = { context, resolve, reject };
      // A second call alongside the first gets a key that no expectation has.
      const slot = this.#held.has(key) ? `${key} (twice)` : key;
      this.#held.set(slot, handler);
      if (isDeaf) return;
      context.signal.addEventListener('abort', () => {
        if (this.#held.get(slot) === handler) this.#held.delete(slot);
        reject(context.signal.reason);
      });
    });

  readonly undo: Handlers['undo'] = (state, { step }) => {
    this.#happenings++;
    this.undone.push([step, state]);
  };

  returns(key: string, value?: unknown): void {
    this.#take(key).resolve(value);
  }

  throws(key: string, error: Error): void {
    this.#take(key).reject(error);
  }

  handlers(): Expected['handlers'] {
    const own = [...this.#held].filter(([, { context }]) => context.id === RUN);
    return Object.fromEntries(
      own.map(([key, { context }]) => [key, context.signal.aborted ? 'aborted' : context.attempt]),
    );
  }

  /** Registers a definition, now and at each restart. */
  deploy(name: string, definition: AnyWorkflow): Promise<void> {
    this.#deployed.set(name, definition);
    return this.engine.register(definition);
  }

  /** Deploys the workflow without its subject, which blocks a run that is there. */
  withdrawStep(): Promise<void> {
    const held = (_state, context) => this.hold(context.step, context);
    return this.deploy('model', workflow('model').step('before', held).step('after', held));
  }

  restoreStep(): Promise<void> {
    return this.deploy('model', this.workflow);
  }

  async open(): Promise<void> {
    const database = this.#disk.open(async (writes) => {
      await new Promise<void>(this.#environment.defer);
      this.#happenings++;
      this.#disk.apply(writes);
    });
    const workflows = [...this.#deployed.values()];
    const inspect = this.manner.isInspected ? this.#inspect : undefined;
    this.engine = await startOn(database, this.#environment, { workflows, inspect });
  }

  async close(): Promise<void> {
    await this.engine?.close({ timeout: 0 });
    // A deaf handler ends with its process.
    for (const [key, { context }] of this.#held) if (context.signal.aborted) this.#held.delete(key);
  }

  /** Lets the engine do all it can, so that a check can also tell that something did not happen. */
  async settle(): Promise<void> {
    let seen: number;
    do {
      await this.clock.idle();
      seen = this.#happenings;
      await this.engine.snapshot();
      await this.clock.idle();
    } while (seen !== this.#happenings);
  }

  /** The gap between two events. Says whether the engine was restarted in it. */
  async gap(): Promise<boolean> {
    if (!this.manner.restarts) return false;
    await this.restart();
    return true;
  }

  async restart(): Promise<void> {
    await this.close();
    await this.open();
    await this.settle();
  }

  readonly #inspect = (event: InspectionEvent): void => {
    this.#happenings++;
    if (event.actorRef.id !== RUN) return;
    this.inspected.push(event);
    if (event.type === '@xstate.microstep') this.onTransition?.(event.snapshot);
  };

  #take(key: string) {
    const handler = this.#held.get(key);
    if (handler === undefined) throw new Error(`No handler "${key}" is running.`);
    this.#held.delete(key);
    return handler;
  }
}
