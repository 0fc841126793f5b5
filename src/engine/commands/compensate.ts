import { compensationsOf } from '../../../machines/compensation.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { notFailed } from '../../rules/refusals.js';
import type { Registry } from '../../rules/registry.js';
import { mayCompensate } from '../../rules/status.js';
import type { Kinds } from '../kinds/kind.js';
import type { Peers } from '../runs/peers.js';
import type { Run } from '../runs/run.js';
import type { Steering } from '../runs/steering.js';

interface Parts {
  readonly registry: Registry;
  readonly steering: Steering;
  readonly peers: Peers;
  readonly kinds: Kinds;
}

/** Does nothing to a run whose steps have all been undone already. */
export function compensate({ registry, steering, peers, kinds }: Parts, run: Run): void {
  const { record } = run;
  const { id, workflow, version, status } = record;
  if (!mayCompensate(record)) throw notFailed(record, 'compensated');
  if (status === 'compensating' || (record.wasCompensated && record.undoErrors === 0)) return;
  const program = registry.get(workflow, version);
  const hasUndos = record.context.undos > 0 || record.undoErrors > 0 || run.hasUnsettledCalls;
  if (
    hasUndos &&
    !(program && compensationsOf(program.plan).includes(status === 'failed' ? 'failing' : 'cancelling'))
  ) {
    const problem = `Run ${quote(id)} has steps to undo, but workflow ${quote(workflow)} version ${version}`;
    const cause = program ? 'has no "compensate" any more' : 'is not registered';
    throw new WaitstateError(program ? 'unknown_step' : 'unknown_workflow', `${problem} ${cause}.`, { id });
  }
  // A workflow without undos has no stack to keep its child on.
  const children = record.kind === 'child' && !hasUndos ? kinds.child.cancel?.(run) : undefined;
  if (children) peers.cancel(id, children, { unlessAwaited: false });
  steering.compensate(run);
}
