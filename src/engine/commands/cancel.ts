import { checkUnfinished } from '../../rules/refusals.js';
import type { Peers } from '../runs/peers.js';
import type { Run } from '../runs/run.js';
import type { Steering } from '../runs/steering.js';

interface Parts {
  readonly steering: Steering;
  readonly peers: Peers;
}

export function cancel({ steering, peers }: Parts, run: Run, at: number): void {
  checkUnfinished(run.record);
  run.movesAsOf(at);
  const others = steering.cancel(run);
  if (others.length > 0) peers.cancel(run.record.id, others, { unlessAwaited: false });
}
