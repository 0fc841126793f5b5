import { needAt } from '../../../machines/position.js';
import { quote } from '../../contract/text.js';
import type { GateStep } from '../../definition/definition.js';
import type { AnswerCommand } from '../../rules/commands.js';
import { ANSWERS, gatePatch, isRejection, rejected } from '../../rules/gates.js';
import { notWaiting } from '../../rules/refusals.js';
import { admitData, asRejection } from '../../rules/values.js';
import type { Host } from '../host.js';
import type { Run, Visit } from '../run.js';
import { applyPatch } from '../run-state.js';
import { fireIfDue } from '../timers.js';
import { completeStep, send } from '../transitions.js';
import { checked, Postponed } from './checked.js';
import { loadKnown } from './load.js';

export function answer(host: Host, sent: AnswerCommand): Postponed | undefined {
  const { type, id, idempotencyKey } = sent;
  const { mailboxes } = host.store;
  const run = loadKnown(host, id);
  const { record } = run;
  if (mailboxes.hasReceipt(record, idempotencyKey)) return undefined;
  fireIfDue(host, run);
  const { step, program } = gateFor(run, sent);

  const where = `${type}() for run ${quote(id)}, step ${quote(step.name)}`;
  const { limits } = program;
  const { pass } = record.context;
  const command = checked(sent, {
    schema: isRejection(step, type) ? undefined : step.schema,
    where,
    what: 'the data',
    value: sent.data,
    take: (output) => ({ data: admitData(where, output, limits), step: step.name, pass }),
  });
  if (command instanceof Postponed) return command;

  try {
    const patch = gatePatch(step, type, command.data, limits);
    if (!isRejection(step, type)) applyPatch(host, run, patch, limits);
  } catch (failure) {
    throw asRejection(where, failure);
  }
  mailboxes.addReceipt(record, idempotencyKey);
  host.events.record(run, 'answered', { signal: type });
  if (isRejection(step, type)) {
    record.error = rejected(command.data).at(record.workflow, step.name);
    send(host, run, { type: 'gate.rejected' });
  } else {
    completeStep(host, run, { type: 'gate.answered' });
  }
  return undefined;
}

function gateFor(run: Run, { type, step: wanted, pass }: AnswerCommand): Visit<GateStep> {
  const { record, program } = run;
  const step = needAt(record) === 'awaitAnswer' ? program?.steps.get(record.step as string) : undefined;
  const isMeant =
    (wanted ?? record.step) === record.step && (pass ?? record.context.pass) === record.context.pass;
  if (program && step?.kind === 'gate' && ANSWERS[step.gate].includes(type) && isMeant)
    return { run, program, step };
  throw notWaiting(record, type, wanted);
}
