import { needAt } from '../../../machines/position.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { Schema, SignalStep } from '../../definition/definition.js';
import type { SignalCommand } from '../../rules/commands.js';
import { checkUnfinished } from '../../rules/refusals.js';
import type { Registry } from '../../rules/registry.js';
import { admitData } from '../../rules/values.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import { markIfLate, offerSignal } from '../kinds/signal.js';
import type { Run } from '../runs/run.js';
import { checked, Postponed } from './checked.js';
import { checkedForCall, isInScript, offerToCalls } from './to-script.js';

interface Code {
  readonly store: Store;
  readonly registry: Registry;
}

export function signal(parts: ScriptParts, run: Run, sent: SignalCommand, at: number): Postponed | undefined {
  const { store, registry, transitions, events } = parts;
  const { id, name } = sent;
  const { mailboxes } = store;
  const { record, program } = run;
  if (mailboxes.hasReceipt(record, sent)) return undefined;
  checkUnfinished(record);
  const declared = withCheckedData(parts, record, sent);
  if (declared instanceof Postponed) return declared;
  const command = isInScript(run) ? checkedForCall(parts, run, declared, whereOf(sent)) : declared;
  if (command instanceof Postponed) return command;

  const { limits } = registry.get(record.workflow, record.version) ?? registry;
  const step = needAt(record) === 'awaitSignals' ? program?.steps.get(record.step as string) : undefined;
  const isFull = record.signalsBuffered >= limits.maxBufferedSignals;
  const data = admitData(whereOf(sent), command.data, limits);
  const { isChecked = false, forCall } = command;
  const envelope = { name, number: mailboxes.put(record, name, { data, isChecked, forCall }) };
  run.movesAsOf(at);
  const isTaken = isInScript(run)
    ? offerToCalls(parts, run, envelope, data, at)
    : program && step && offerSignal(parts, { run, program, step: step as SignalStep }, envelope);
  transitions.touch(run);
  // A full mailbox must not keep out the very signal that the run is waiting for.
  if (isFull && !isTaken) {
    mailboxes.remove(record, envelope);
    const problem = `the run holds maxBufferedSignals (${limits.maxBufferedSignals}) that no step has consumed.`;
    throw new WaitstateError('limit_exceeded', `${whereOf(sent)}: ${problem}`, { id });
  }
  if (!program) markIfLate(record, envelope, at);
  mailboxes.addReceipt(record, sent);
  events.record(run, 'signalled', { signal: name });
  return undefined;
}

export function withCheckedData(
  code: Code,
  record: RunRecord,
  sent: SignalCommand,
): SignalCommand | Postponed {
  const where = whereOf(sent);
  const { limits } = code.registry.get(record.workflow, record.version) ?? code.registry;
  const take = (value: unknown): { data: unknown } => ({ data: admitData(where, value, limits) });
  return checked(sent, {
    schema: schemaOf(code, record, sent),
    where,
    what: 'the data',
    value: sent.data,
    codecs: limits.codecs,
    take,
  });
}

function whereOf({ id, name }: SignalCommand): string {
  return `Signal ${quote(name)} to run ${quote(id)}`;
}

/** Every step that waits for a name has the same schema. */
function schemaOf({ registry, store }: Code, record: RunRecord, sent: SignalCommand): Schema | undefined {
  const { id, workflow, version } = record;
  const program = registry.get(workflow, version);
  if (program) {
    const steps = program.definition.steps.filter((step) => step.kind === 'signal');
    return steps.find(({ signals }) => signals.includes(sent.name))?.schema;
  }
  const steps = store.plans.get(workflow, version)?.steps ?? [];
  if (!steps.some((step) => step.kind === 'signal' && step.hasSchema && step.signals.includes(sent.name)))
    return undefined;
  const problem = `${whereOf(sent)} cannot be checked against its schema.`;
  throw new WaitstateError('unknown_workflow', `${problem} ${registry.whyBlocked(record)}`, { id });
}
