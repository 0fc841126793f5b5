import type { AnyActor, AnyMachineSnapshot, InspectionEvent, StateValue } from 'xstate';
import { snapshotAt } from '../../machines/position.js';
import type { WorkflowMachine } from '../../machines/workflow.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished, RUN_STATUSES, type RunStatus } from '../contract/statuses.js';
import type { RunRecord } from '../store/run-record.js';
import { statusRanges } from '../views/list.js';
import type { Internals } from './internals.js';
import { harmless } from './warnings.js';

/** A run is shown if either names it. */
export interface RunFilter {
  readonly workflows: ReadonlySet<string>;
  readonly ids: ReadonlySet<string>;
}

/** How many of the runs that are there already an observer is told of at once. The rest appear when they move. */
const CATCH_UP_RUNS = 500;
const SHOWN_AT_ONCE: readonly RunStatus[] = RUN_STATUSES.filter(
  (status) => !isFinished(status) && status !== 'blocked',
);
const INIT = { type: 'xstate.init' };

/** Stands for a run, whose actors come and go as it enters and leaves memory. */
class RunRef {
  #snapshot: AnyMachineSnapshot;

  constructor(
    readonly id: string,
    readonly sessionId: string,
    readonly _parent: Internals['supervisor']['actor'],
    snapshot: AnyMachineSnapshot,
  ) {
    this.#snapshot = snapshot;
  }

  static update(ref: RunRef, snapshot: AnyMachineSnapshot): void {
    ref.#snapshot = snapshot;
  }

  get logic(): AnyMachineSnapshot['machine'] {
    return this.#snapshot.machine;
  }

  getSnapshot(): AnyMachineSnapshot {
    return this.#snapshot;
  }

  send(): never {
    throw new WaitstateError('invalid_argument', "An observer cannot send to a run. Use the engine's calls.");
  }

  toJSON(): object {
    return { id: this.id };
  }
}

/** Shows an observer the supervisor and one actor for each run, from now on. Gives a function that stops it. */
export function observe(
  engine: Internals,
  observer: (event: InspectionEvent) => void,
  filter?: RunFilter,
): () => void {
  // XState calls an observer in the middle of a transition, where a throw would kill the actor.
  const emit = harmless(observer, 'The "inspect" observer', engine.environment);
  const inspection = new Inspection(engine, emit, filter);
  inspection.catchUp();
  const subscription = engine.supervisor.actor.system.inspect((event) => inspection.forward(event));
  const removeTap = engine.taps.add({ started: ({ record }) => inspection.introduce(record) });
  return () => {
    subscription.unsubscribe();
    removeTap();
  };
}

class Inspection {
  /** Runs after this one are introduced as they start, so only those before it need to be remembered. */
  readonly #lastEarlierRun: number;
  readonly #introduced = new Set<number>();
  /** Weak, so that a run has one ref for as long as anyone could tell, and costs nothing after that. */
  readonly #refs = new Map<number, WeakRef<RunRef>>();
  readonly #collected = new FinalizationRegistry<number>((sequence) => {
    if (!this.#refs.get(sequence)?.deref()) this.#refs.delete(sequence);
  });

  constructor(
    private readonly engine: Internals,
    private readonly emit: (event: InspectionEvent) => void,
    private readonly filter: RunFilter | undefined,
  ) {
    this.#lastEarlierRun = engine.store.head.sequence;
  }

  catchUp(): void {
    const { runs, store } = this.engine;
    const saved = statusRanges(store, ({ status }) => SHOWN_AT_ONCE.includes(status))
      .filter(({ workflow }) => this.filter?.workflows.has(workflow) !== false)
      .flatMap((range) => store.runs.statuses.newestIn(range, Number.MAX_SAFE_INTEGER, CATCH_UP_RUNS));
    const inMemory = runs
      .all()
      .map(({ record }) => record)
      .filter((record) => SHOWN_AT_ONCE.includes(record.status) && this.#shows(record));
    const newestFirst = [...saved, ...inMemory].sort((a, b) => b.sequence - a.sequence).map(({ id }) => id);
    const ids = [...new Set([...(this.filter?.ids ?? []), ...newestFirst])].slice(0, CATCH_UP_RUNS);
    const records = ids.flatMap((id) => runs.peekSound(id) ?? []).sort((a, b) => a.sequence - b.sequence);
    this.#announce(this.engine.supervisor.actor, undefined);
    for (const record of records) this.introduce(record);
  }

  /** A run whose code is missing has no machine to show. */
  introduce(record: RunRecord): void {
    const { registry } = this.engine;
    const program = registry.get(record.workflow, record.version);
    if (!program || !this.#shows(record) || (!isFinished(record.status) && registry.whyBlocked(record)))
      return;
    this.#introduce(record, snapshotOf(program.machine, record));
  }

  forward(reported: InspectionEvent): void {
    if (isAboutMemory(reported, this.engine)) return;
    const event = withoutActor(reported);
    const actorRef = this.#translate(event.actorRef as AnyActor);
    if (actorRef === undefined) return;
    if (event.type === '@xstate.event' && event.sourceRef) {
      const sourceRef = this.#translate(event.sourceRef as AnyActor);
      if (sourceRef) this.emit({ ...event, actorRef, sourceRef });
      return;
    }
    if (event.type === '@xstate.snapshot' && actorRef instanceof RunRef)
      RunRef.update(actorRef, event.snapshot as AnyMachineSnapshot);
    this.emit({ ...event, actorRef });
  }

  #shows({ id, workflow }: RunRecord): boolean {
    return this.filter === undefined || this.filter.ids.has(id) || this.filter.workflows.has(workflow);
  }

  #translate(actor: AnyActor): InspectionEvent['actorRef'] | undefined {
    if (actor === this.engine.supervisor.actor) return actor;
    const record = this.engine.runs.get(actor.id)?.record;
    if (record === undefined || !this.#shows(record)) return undefined;
    const isKnown = record.sequence > this.#lastEarlierRun || this.#introduced.has(record.sequence);
    return isKnown ? this.#refOf(record, actor.getSnapshot()) : this.#introduce(record, actor.getSnapshot());
  }

  #introduce(record: RunRecord, snapshot: AnyMachineSnapshot): RunRef {
    if (record.sequence <= this.#lastEarlierRun) this.#introduced.add(record.sequence);
    const ref = this.#refOf(record, snapshot);
    this.#announce(ref, this.engine.supervisor.actor);
    return ref;
  }

  #refOf({ id, sequence }: RunRecord, snapshot: AnyMachineSnapshot): RunRef {
    const known = this.#refs.get(sequence)?.deref();
    if (known) return known;
    const supervisor = this.engine.supervisor.actor;
    const ref = new RunRef(id, `${supervisor.sessionId}:${sequence}`, supervisor, snapshot);
    this.#refs.set(sequence, new WeakRef(ref));
    this.#collected.register(ref, sequence);
    return ref;
  }

  /** What XState reports of an actor that starts. */
  #announce(actorRef: InspectionEvent['actorRef'], sourceRef: InspectionEvent['actorRef'] | undefined): void {
    const rootId = this.engine.supervisor.actor.sessionId;
    this.emit({ type: '@xstate.actor', rootId, actorRef });
    this.emit({ type: '@xstate.event', rootId, actorRef, sourceRef, event: INIT });
    this.emit({ type: '@xstate.snapshot', rootId, actorRef, event: INIT, snapshot: actorRef.getSnapshot() });
  }
}

/** An actor being made or dropped, which says nothing about its run. */
function isAboutMemory(event: InspectionEvent, { supervisor }: Internals): boolean {
  if (event.type === '@xstate.actor') return true;
  if (event.type === '@xstate.action') return event.action.type === 'xstate.stopChild';
  const { type } = event.event;
  const isRun = event.actorRef !== supervisor.actor;
  return isRun ? type === 'xstate.init' || type === 'xstate.stop' : type === 'release';
}

/** A delivery holds its waiter's own actor, which is not for observers. */
function withoutActor(reported: InspectionEvent): InspectionEvent {
  if (!('event' in reported) || reported.event.type !== 'deliver') return reported;
  return { ...reported, event: { type: 'deliver' } };
}

function snapshotOf(machine: WorkflowMachine, record: RunRecord): AnyMachineSnapshot {
  const { value } = snapshotAt(machine, record) as unknown as { value: StateValue };
  // A run with no steps starts with no phase.
  return machine.resolveState({ value: value || 'completed', context: record.context });
}
