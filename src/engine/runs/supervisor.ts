import { type Actor, createActor } from 'xstate';
import { type Position, snapshotAt } from '../../../machines/position.js';
import { placed, placing } from '../../../machines/remembering.js';
import { createSupervisorMachine, type Outcome, type Subscriptions } from '../../../machines/supervisor.js';
import type { WorkflowMachine } from '../../../machines/workflow.js';
import type { Program } from '../../rules/registry.js';
import type { Run } from './run.js';
import type { Taps } from './taps.js';

/** The supervisor's actor, and below it the actors of the runs in memory. */
export class Supervisor {
  /** By logic, an actor that its run has given up. */
  readonly #spares = new WeakMap<object, { actor: Actor<WorkflowMachine> | undefined }>();
  readonly actor: Actor<ReturnType<typeof createSupervisorMachine>>;

  constructor(
    subscriptions: Subscriptions,
    private readonly taps: Taps,
    fail: (error: unknown) => void,
  ) {
    this.actor = createActor(
      createSupervisorMachine(subscriptions, () => taps.all.length > 0),
      {
        id: 'supervisor',
        systemId: 'supervisor',
      },
    );
    // Nothing reads the system's list of actors, and each old table of that map would keep its actors from dying young.
    Object.assign(this.actor.system, { _register: (sessionId: string) => sessionId, _unregister() {} });
    // It reads the store, so damage can surface inside it.
    this.actor.subscribe({ error: fail });
    this.actor.start();
  }

  /** A run's actor, restored from its record if it has none yet. */
  actorOf(run: Run): Actor<WorkflowMachine> {
    if (run.actor) return run.actor;
    const { machine } = run.program as Program;
    // An observer is shown each transition being taken, which a remembered one is not.
    if (this.taps.all.length > 0) return this.start(run, machine, run.record);
    const { logic, snapshot } = placed(machine, run.record);
    const spare = this.#spares.get(logic) ?? { actor: undefined };
    if (spare.actor) {
      run.actor = spare.actor;
      spare.actor = undefined;
      run.actor.id = run.record.id;
      run.actor.send(placing(snapshot));
      return run.actor;
    }
    this.#spares.set(logic, spare);
    // Not spawnChild, which copies the map of all children each time.
    run.actor = createActor(logic, { parent: this.actor, id: run.record.id, snapshot });
    return run.actor.start();
  }

  /** With no position, at the machine's own beginning. */
  start(run: Run, machine: WorkflowMachine, position?: Position): Actor<WorkflowMachine> {
    const snapshot = position && snapshotAt(machine, position);
    run.actor = createActor(machine, { parent: this.actor, id: run.record.id, snapshot });
    return run.actor.start();
  }

  deliver(waiter: Run, outcome: Outcome): void {
    this.actor.send({ type: 'deliver', waiter: this.actorOf(waiter), outcome });
  }

  release(run: Run): void {
    const { actor } = run;
    run.actor = undefined;
    if (actor?.getSnapshot().status !== 'active') return;
    const spare = this.#spares.get(actor.logic);
    // It has no timers and no children, so only an observer could tell whether it was stopped.
    if (this.taps.all.length > 0) this.actor.send({ type: 'release', run: actor });
    else if (spare) spare.actor = actor;
  }
}
