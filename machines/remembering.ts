import type { Snapshot, SnapshotFrom } from 'xstate';
import { isCompensation } from './compensation.js';
import type { Located } from './position.js';
import { type Position, positionOf, snapshotAt } from './position.js';
import { FRESH_CONTEXT, type RunContext, type RunMachineEvent } from './run.js';
import { counting, type Tally } from './tally.js';
import type { WorkflowMachine } from './workflow.js';

type MachineSnapshot = SnapshotFrom<WorkflowMachine>;
type Scope = Parameters<WorkflowMachine['transition']>[2];

/** What `createActor` needs to put a run at a position. */
export interface Placed {
  readonly logic: WorkflowMachine;
  readonly snapshot: Snapshot<unknown>;
}

/** Puts an actor that has the logic at another snapshot of it. */
export const placing = (snapshot: Snapshot<unknown>): RunMachineEvent =>
  ({ type: PLACED, snapshot }) as never;

/** A transition that the machine has taken from a likeness. */
interface Lesson {
  readonly from: RunContext;
  readonly event: RunMachineEvent;
  readonly to: MachineSnapshot;
}

interface State extends Omit<Position, 'context'> {
  snapshot: MachineSnapshot;
  readonly lessons: Map<number, Lesson>;
}

const PLACED: string = 'placed';

const memories = new WeakMap<WorkflowMachine, Memory>();

/**
 * A machine is pure, and its guards tell only a few kinds of context apart. So it takes each usual transition once,
 * from a likeness of the context, and every run's own times and counts are carried through what it did.
 */
export function placed(machine: WorkflowMachine, position: Position): Placed {
  let memory = memories.get(machine);
  if (memory === undefined) {
    memory = new Memory(machine);
    memories.set(machine, memory);
  }
  return { logic: memory.logic, snapshot: memory.at(position) ?? snapshotAt(machine, position) };
}

class Memory {
  readonly logic: WorkflowMachine;
  /** By step, and then by phase. */
  readonly #states = new Map<string, Map<string, State>>();

  constructor(private readonly machine: WorkflowMachine) {
    const restoreSnapshot: WorkflowMachine['restoreSnapshot'] = (persisted, scope) => {
      if ('machine' in persisted) return persisted as MachineSnapshot;
      const snapshot = machine.restoreSnapshot(persisted, scope);
      this.#stateOf(snapshot);
      return snapshot;
    };
    // A run has no children to start.
    this.logic = Object.assign(Object.create(machine), {
      restoreSnapshot,
      transition: this.#transition,
      start: undefined,
    });
  }

  at({ kind, step, phase, context }: Position): MachineSnapshot | undefined {
    const state =
      step === undefined || isCompensation(kind) || phase === 'failed'
        ? undefined
        : this.#states.get(step)?.get(phase);
    return state && withContext(state.snapshot, context);
  }

  readonly #transition: WorkflowMachine['transition'] = (snapshot, event, scope) => {
    if (event.type === PLACED)
      return this.logic.restoreSnapshot((event as unknown as Placed).snapshot, scope);
    const key = keyOf(snapshot.context, event);
    const state = key === undefined ? undefined : this.#stateOf(snapshot);
    if (key === undefined || state === undefined) return this.machine.transition(snapshot, event, scope);
    const lesson = state.lessons.get(key) ?? this.#learn(state, key, snapshot.context, event, scope);
    // The way into `failed` has an effect, which only the machine can have.
    if (lesson.to.value === 'failed') return this.machine.transition(snapshot, event, scope);
    return withContext(lesson.to, carried(snapshot.context, event, lesson));
  };

  #learn(state: State, key: number, context: RunContext, real: RunMachineEvent, scope: Scope): Lesson {
    const [from, event] = [likenessOf(context), likenessOfEvent(real)];
    const inert = { ...scope, defer() {}, actionExecutor() {} };
    const to = this.machine.transition(withContext(state.snapshot, from), event, inert);
    const lesson = { from, event, to: { ...to, place: this.#stateOf(to) } as Located as Located };
    state.lessons.set(key, lesson);
    return lesson;
  }

  /** Undefined outside the steps. */
  #stateOf(snapshot: MachineSnapshot): State | undefined {
    if ((snapshot as Located).place) return (snapshot as Located).place as State;
    const { kind, step, phase } = positionOf(snapshot);
    if (step === undefined) return undefined;
    const known = this.#states.get(step)?.get(phase);
    if (known) return known;
    const state: State = { kind, step, phase, snapshot, lessons: new Map() };
    state.snapshot = { ...snapshot, place: state, context: FRESH_CONTEXT } as Located;
    this.#states.set(step, (this.#states.get(step) ?? new Map()).set(phase, state));
    return state;
  }
}

function withContext(snapshot: MachineSnapshot, context: RunContext): MachineSnapshot {
  return snapshot.context === context ? snapshot : ({ ...snapshot, context } as MachineSnapshot);
}

/** No guard reads these events but for their tally, and none of them touches `repeats`. */
const EVENT_NUMBERS = new Map<string, number>(
  (
    [
      ...['step.succeeded', 'attempt.failed', 'timer.set', 'timer.fired', 'tally.counted', 'undo.added'],
      ...['dependency.completed', 'dependency.failed', 'item.succeeded', 'item.failed', 'signal.received'],
      ...['gate.answered', 'script.parked', 'call.decided'],
    ] as const
  ).map((type, number) => [type, number]),
);

const MAX_ATTEMPT = 32;
/** What stands for each time in a likeness. */
const [WAKE, DEADLINE, GIVEN] = [-1, -2, -3];

// One event moves a tally by one, so the guards cannot tell apart those that are farther than that from a decision.
function shortOf({ needed, succeeded, failed, settles }: Tally): number {
  return Math.max(0, Math.min(2, needed - succeeded - (settles ? failed : 0)));
}

function slackOf({ total, needed, failed, settles }: Tally): number {
  return settles ? 0 : Math.max(-1, Math.min(1, total - failed - needed));
}

function tallyKeyOf(tally: Tally | undefined): number {
  return tally === undefined ? 0 : 1 + shortOf(tally) + 3 * (tally.settles ? 3 : slackOf(tally) + 1);
}

function likenessOfTally(tally: Tally): Tally {
  const needed = shortOf(tally);
  return { ...tally, total: needed + slackOf(tally), needed, succeeded: 0, failed: 0 };
}

/** Equal for equal likenesses. Undefined for a transition that is not remembered. */
function keyOf({ attempt, tally, isPaused, undos }: RunContext, event: RunMachineEvent): number | undefined {
  const number = EVENT_NUMBERS.get(event.type);
  if (number === undefined || attempt >= MAX_ATTEMPT) return undefined;
  const tallies =
    16 * tallyKeyOf(tally) + tallyKeyOf(event.type === 'tally.counted' ? event.tally : undefined);
  return ((number * MAX_ATTEMPT + attempt) * 256 + tallies) * 4 + (isPaused ? 2 : 0) + Math.min(1, undos);
}

function likenessOf({ attempt, tally, isPaused, undos }: RunContext): RunContext {
  return {
    ...FRESH_CONTEXT,
    attempt,
    wakeAt: WAKE,
    tally: tally && likenessOfTally(tally),
    deadlineAt: DEADLINE,
    isPaused,
    undos: Math.min(1, undos),
  };
}

function likenessOfEvent(event: RunMachineEvent): RunMachineEvent {
  if (event.type === 'tally.counted') return { ...event, tally: likenessOfTally(event.tally), wakeAt: GIVEN };
  if (event.type === 'timer.set') return { ...event, wakeAt: GIVEN };
  return event.type === 'attempt.failed' ? { ...event, retryAt: GIVEN } : event;
}

/** The run's context, changed as the likeness was. */
function carried(context: RunContext, event: RunMachineEvent, lesson: Lesson): RunContext {
  const { from } = lesson;
  const to = lesson.to.context;
  const given = event.type === 'attempt.failed' ? event.retryAt : (event as { wakeAt?: number }).wakeAt;
  const next: RunContext = {
    attempt: to.attempt,
    wakeAt: to.wakeAt === WAKE ? context.wakeAt : to.wakeAt === GIVEN ? given : undefined,
    tally: carriedTally(context.tally, event, lesson),
    deadlineAt: to.deadlineAt === DEADLINE ? context.deadlineAt : undefined,
    isPaused: to.isPaused,
    pass: context.pass,
    repeats: context.repeats,
    undos: context.undos + to.undos - from.undos,
  };
  // Most runs can share one between their steps.
  return areAlike(next, FRESH_CONTEXT) ? FRESH_CONTEXT : next;
}

function areAlike(a: RunContext, b: RunContext): boolean {
  return (
    a.tally === b.tally &&
    a.attempt === b.attempt &&
    a.wakeAt === b.wakeAt &&
    a.deadlineAt === b.deadlineAt &&
    a.isPaused === b.isPaused &&
    a.undos === b.undos &&
    a.pass === b.pass &&
    a.repeats === b.repeats
  );
}

function carriedTally(tally: Tally | undefined, event: RunMachineEvent, lesson: Lesson): Tally | undefined {
  const after = lesson.to.context.tally;
  if (after === undefined || after === lesson.from.tally) return after && tally;
  if (event.type === 'tally.counted') return event.tally;
  return counting(tally as Tally, after.succeeded > 0 ? 'completed' : 'failed');
}
