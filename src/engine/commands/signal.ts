import { needAt } from '../../../machines/position.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { Schema, SignalStep } from '../../definition/definition.js';
import type { SignalCommand } from '../../rules/commands.js';
import { admitData } from '../../rules/values.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Host } from '../host.js';
import { markIfLate, offerSignal } from '../needs/signals.js';
import { fireIfDue } from '../timers.js';
import { touch } from '../transitions.js';
import { checked, Postponed } from './checked.js';
import { loadKnown, loadUnfinished } from './load.js';

export function signal(host: Host, sent: SignalCommand): Postponed | undefined {
  const { id, name, idempotencyKey } = sent;
  const { mailboxes } = host.store;
  const run = loadKnown(host, id);
  const { record } = run;
  if (mailboxes.hasReceipt(record, idempotencyKey)) return undefined;
  // A signal that comes after the timeout does not beat it, even if the timer has yet to fire.
  fireIfDue(host, run);
  loadUnfinished(host, id);

  const where = `Signal ${quote(name)} to run ${quote(id)}`;
  const { limits } = host.registry.get(record.workflow, record.version) ?? host.registry;
  const take = (value: unknown): { data: unknown } => ({ data: admitData(where, value, limits) });
  const schema = schemaOf(host, record, name);
  const command = checked(sent, { schema, where, what: 'the data', value: sent.data, take });
  if (command instanceof Postponed) return command;

  const step = needAt(record) === 'awaitSignals' ? run.program?.steps.get(record.step as string) : undefined;
  const isFull = record.signalsBuffered >= limits.maxBufferedSignals;
  const envelope = { name, number: mailboxes.put(record, name, take(command.data).data) };
  const { program } = run;
  const isTaken = program && step && offerSignal(host, { run, program, step: step as SignalStep }, envelope);
  // A full mailbox must not keep out the very signal that the run is waiting for.
  if (isFull && !isTaken) {
    mailboxes.remove(record, envelope);
    touch(host, run);
    const problem = `the run holds maxBufferedSignals (${limits.maxBufferedSignals}) that no step has consumed.`;
    throw new WaitstateError('limit_exceeded', `${where}: ${problem}`, { id });
  }
  if (!program) markIfLate(host, record, envelope);
  mailboxes.addReceipt(record, idempotencyKey);
  host.events.record(run, 'signalled', { signal: name });
  touch(host, run);
  return undefined;
}

/** Every step that waits for a name has the same schema. */
function schemaOf({ registry, store }: Host, record: RunRecord, name: string): Schema | undefined {
  const { id, workflow, version } = record;
  const program = registry.get(workflow, version);
  if (program) {
    const steps = program.definition.steps.filter((step) => step.kind === 'signal');
    return steps.find(({ signals }) => signals.includes(name))?.schema;
  }
  const steps = store.plans.get(workflow, version)?.steps ?? [];
  if (!steps.some((step) => step.kind === 'signal' && step.hasSchema && step.signals.includes(name)))
    return undefined;
  const problem = `Signal ${quote(name)} to run ${quote(id)} cannot be checked against its schema.`;
  throw new WaitstateError('unknown_workflow', `${problem} ${registry.whyBlocked(record)}`, { id });
}
