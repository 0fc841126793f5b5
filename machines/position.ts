import type { Snapshot, SnapshotFrom } from 'xstate';
import { COMPENSATION_NEEDS, type Compensation, isCompensation } from './compensation.js';
import type { Need } from './needs.js';
import type { StepKind } from './plan.js';
import type { RunContext } from './run.js';
import { STEP_CHARTS } from './steps/index.js';
import type { WorkflowMachine } from './workflow.js';

/** What an unfinished run can be in. */
export type PlaceKind = StepKind | Compensation;

/** Where a run is, in the definition's own names: this is what is stored, not XState's snapshot. */
export interface Position {
  /** Undefined once finished. */
  readonly kind: PlaceKind | undefined;
  /** Undefined outside the steps. */
  readonly step: string | undefined;
  /** A state of that kind, or `completed`, `failed` or `cancelled`. */
  readonly phase: string;
  readonly context: RunContext;
}

/** A snapshot that is shared by many runs may say where it is. */
export type Located = SnapshotFrom<WorkflowMachine> & {
  readonly place?: Omit<Position, 'context'> | undefined;
};

export function positionOf(snapshot: Located): Position {
  const { place, context } = snapshot;
  if (place) return { kind: place.kind, step: place.step, phase: place.phase, context };
  const { machine, value } = snapshot;
  if (typeof value === 'string') return { kind: undefined, step: undefined, phase: value, context };
  let key = '';
  for (key in value) break;
  const { kind, step } = machine.states[key]?.meta ?? {};
  return { kind, step, phase: (value as Record<string, string>)[key] as string, context };
}

/** Undefined for a finished run. */
export function needAt({ kind, phase }: Pick<Position, 'kind' | 'phase'>): Need | undefined {
  if (kind === undefined) return undefined;
  return (isCompensation(kind) ? COMPENSATION_NEEDS : STEP_CHARTS[kind].needs)[phase];
}

/** The snapshot that restores an actor to a position, which must be one of the machine's. */
export function snapshotAt(machine: WorkflowMachine, position: Position): Snapshot<unknown> {
  const { kind, step, phase, context } = position;
  const key = isCompensation(kind) ? kind : keysByStep(machine).get(step as string);
  const snapshot = {
    status: 'active',
    output: undefined,
    error: undefined,
    value: needAt(position) === undefined ? phase : { [key as string]: phase },
    context,
    children: {},
  } as const;
  return snapshot;
}

const keyMaps = new WeakMap<WorkflowMachine, Map<string | undefined, string>>();

function keysByStep(machine: WorkflowMachine): Map<string | undefined, string> {
  let keys = keyMaps.get(machine);
  if (keys === undefined) {
    keys = new Map(Object.keys(machine.states).map((key) => [machine.states[key]?.meta?.step, key]));
    keyMaps.set(machine, keys);
  }
  return keys;
}
