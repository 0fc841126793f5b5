import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { limitAfter } from '../../rules/time.js';
import type { Work } from '../../rules/work.js';
import type { RunRecord } from '../../store/run-record.js';
import { runsToRetry } from '../../views/upstream.js';
import { releaseActor } from '../actors.js';
import type { Host } from '../host.js';
import type { Run } from '../run.js';
import { send } from '../transitions.js';

/** Retries all the runs concerned, or none. */
export function* retry(host: Host, id: string, withDependencies: boolean): Work {
  const failed = yield* runsToRetry(host.runs, id, withDependencies);
  for (const next of failed) {
    checkCode(host, host.runs.require(next));
    yield;
  }
  for (const next of failed) {
    const run = host.runs.load(next) as Run;
    const { workflow, version, step } = run.record;
    const program = host.registry.get(workflow, version);
    if (program !== run.program) releaseActor(host, run);
    run.program = program;
    host.events.record(run, 'retried');
    const deadlineAt = limitAfter(host.environment.now(), program?.definition.deadlineMs);
    send(host, run, { type: 'retry', step: step as string, deadlineAt });
    yield;
  }
}

function checkCode({ registry }: Host, record: RunRecord): void {
  const reason = registry.whyBlocked(record);
  if (reason === undefined) return;
  const code = registry.get(record.workflow, record.version) ? 'unknown_step' : 'unknown_workflow';
  throw new WaitstateError(code, `Run ${quote(record.id)} cannot be retried. ${reason}`, { id: record.id });
}
