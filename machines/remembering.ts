import type { Snapshot, SnapshotFrom } from 'xstate';
import { type Position, positionOf, snapshotAt } from './position.js';
import type { RunMachineEvent } from './run.js';
import type { Tally } from './tally.js';
import type { WorkflowMachine } from './workflow.js';

type MachineSnapshot = SnapshotFrom<WorkflowMachine>;

/** What `createActor` needs to put a run at a position. */
export interface Placed {
  readonly logic: WorkflowMachine;
  readonly snapshot: Snapshot<unknown>;
}

// A wider wait passes through too many tallies for two runs to share many.
const MAX_TALLY = 32;
const MAX_SNAPSHOTS = 4096;

const memories = new WeakMap<WorkflowMachine, Memory>();

/**
 * A machine is pure and its snapshots never change, so runs at the same position can share one. The machine then
 * works out each of their usual transitions once.
 */
export function placed(machine: WorkflowMachine, position: Position): Placed {
  const memory = memories.get(machine) ?? new Memory(machine);
  memories.set(machine, memory);
  return { logic: memory.logic, snapshot: memory.at(position) ?? snapshotAt(machine, position) };
}

class Memory {
  readonly logic: WorkflowMachine;
  /** By step, then by the rest of the position. */
  readonly #shared = new Map<string | undefined, Map<string, MachineSnapshot>>();
  /** From each shared snapshot, by event, to the next. */
  readonly #successors = new Map<unknown, Map<string, MachineSnapshot>>();

  constructor(private readonly machine: WorkflowMachine) {
    const restoreSnapshot: WorkflowMachine['restoreSnapshot'] = (persisted, scope) =>
      this.#successors.has(persisted)
        ? (persisted as MachineSnapshot)
        : this.#share(machine.restoreSnapshot(persisted, scope));
    this.logic = Object.assign(Object.create(machine), { restoreSnapshot, transition: this.#transition });
  }

  at(position: Position): MachineSnapshot | undefined {
    return this.#shared.get(position.step)?.get(keyOf(position) as string);
  }

  readonly #transition: WorkflowMachine['transition'] = (snapshot, event, scope) => {
    const key = eventKeyOf(event);
    if (key === undefined) return this.machine.transition(snapshot, event, scope);
    const successors = this.#successors.get(snapshot);
    const known = successors?.get(key);
    if (known) return known;
    const next = this.#share(this.machine.transition(snapshot, event, scope));
    if (this.#successors.has(next)) successors?.set(key, next);
    return next;
  };

  #share(snapshot: MachineSnapshot): MachineSnapshot {
    const position = positionOf(snapshot);
    const key = keyOf(position);
    if (key === undefined) return snapshot;
    const atStep = this.#shared.get(position.step) ?? new Map<string, MachineSnapshot>();
    const known = atStep.get(key);
    if (known || this.#successors.size >= MAX_SNAPSHOTS) return known ?? snapshot;
    this.#shared.set(position.step, atStep.set(key, snapshot));
    this.#successors.set(snapshot, new Map());
    return snapshot;
  }
}

/** Undefined for a position that few runs have in common. The way into `failed` has an effect, so it is never shared. */
function keyOf({ kind, step, phase, context }: Position): string | undefined {
  const { attempt, wakeAt, deadlineAt, tally, isPaused, pass, repeats, undos } = context;
  const isUsual = attempt === 1 && pass === 0 && repeats.length === 0 && !isPaused;
  if (!isUsual || wakeAt !== undefined || deadlineAt !== undefined) return undefined;
  if (step === undefined && (kind !== undefined || phase !== 'completed')) return undefined;
  if (tally === undefined) return undos === 0 ? phase : `${phase} ${undos}`;
  return tally.total > MAX_TALLY ? undefined : `${phase} ${undos} ${tallyKeyOf(tally)}`;
}

/** Only for events that have no effect beyond their snapshot, so that there is nothing else to repeat. */
function eventKeyOf(event: RunMachineEvent): string | undefined {
  switch (event.type) {
    case 'step.succeeded':
    case 'undo.added':
    case 'dependency.completed':
    case 'item.succeeded':
    case 'script.parked':
    case 'call.decided':
      return event.type;
    case 'tally.counted':
      return event.wakeAt === undefined ? tallyKeyOf(event.tally) : undefined;
    default:
      return undefined;
  }
}

function tallyKeyOf({ total, needed, succeeded, failed, settles }: Tally): string {
  return `${total} ${needed} ${succeeded} ${failed} ${settles}`;
}
