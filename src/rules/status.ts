import { isCompensation } from '../../machines/compensation.js';
import { NEEDS, type Need } from '../../machines/needs.js';
import { needAt, type Position } from '../../machines/position.js';
import type { RunStatus } from '../contract/statuses.js';

/** The needs of a parked run, and the status that each shows as. */
export const PARKED: Readonly<Partial<Record<Need, RunStatus>>> = {
  awaitDependencies: 'waiting_for_workflows',
  awaitSignals: 'waiting_for_signal',
  awaitAnswer: 'waiting_for_signal',
  awaitTime: 'sleeping',
};

/** The status of an unfinished run whose code is there. */
export function statusAt(position: Position): RunStatus {
  if (isCompensation(position.kind)) return 'compensating';
  const need = needAt(position) as Need;
  // Opening a store goes on with running runs only, and a pause does not hold back what is decided.
  if (NEEDS[need] === 'concludes') return 'running';
  return position.context.isPaused ? 'paused' : (PARKED[need] ?? 'running');
}
