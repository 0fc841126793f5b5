import { compensationsOf } from '../../../machines/compensation.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { notFailed } from '../../rules/refusals.js';
import type { Registry } from '../../rules/registry.js';
import type { Run } from '../runs/run.js';
import type { Steering } from '../runs/steering.js';

interface Parts {
  readonly registry: Registry;
  readonly steering: Steering;
}

/** Does nothing to a run whose steps have been undone already. */
export function compensate({ registry, steering }: Parts, run: Run): void {
  const { record } = run;
  const { id, workflow, version } = record;
  if (record.kind === 'failing' && record.status === 'compensating') return;
  if (record.status !== 'failed') throw notFailed(record, 'compensated');
  if (record.wasCompensated) return;
  const program = registry.get(workflow, version);
  const hasUndos = record.context.undos > 0 || run.hasUnsettledCalls;
  if (hasUndos && !(program && compensationsOf(program.plan).includes('failing'))) {
    const problem = `Run ${quote(id)} has steps to undo, but workflow ${quote(workflow)} version ${version}`;
    const cause = program ? 'has no "compensate" any more' : 'is not registered';
    throw new WaitstateError(program ? 'unknown_step' : 'unknown_workflow', `${problem} ${cause}.`, { id });
  }
  steering.compensate(run);
}
