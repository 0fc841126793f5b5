import { needAt } from '../../../machines/position.js';
import { quote } from '../../contract/text.js';
import type { GateStep } from '../../definition/definition.js';
import type { AnswerCommand } from '../../rules/commands.js';
import { ANSWERS, gatePatch, isRejection, rejected } from '../../rules/gates.js';
import { gateIdOf } from '../../rules/identity.js';
import { notWaiting } from '../../rules/refusals.js';
import { admitData, asRejection } from '../../rules/values.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import { noteAnswerKey } from '../runs/messages.js';
import type { Run, Visit } from '../runs/run.js';
import { checked, Postponed } from './checked.js';
import { answerCall, isInScript } from './to-script.js';

export function answer(parts: ScriptParts, run: Run, sent: AnswerCommand, at: number): Postponed | undefined {
  const { store, states, transitions, events } = parts;
  const { type, id } = sent;
  const { mailboxes } = store;
  const { record } = run;
  if (mailboxes.hasReceipt(record, sent)) return undefined;
  if (isInScript(run)) return answerCall(parts, run, sent, at);
  const { step, program } = gateFor(run, sent);

  const where = `${type}() for run ${quote(id)}, step ${quote(step.name)}`;
  const { limits } = program;
  const { pass } = record.context;
  const command = checked(sent, {
    schema: isRejection(step, type) ? undefined : step.schema,
    where,
    what: 'the data',
    value: sent.data,
    codecs: limits.codecs,
    take: (output) => ({ data: admitData(where, output, limits), step: step.name, pass }),
  });
  if (command instanceof Postponed) return command;

  try {
    const patch = gatePatch(step, type, command.data, limits);
    if (!isRejection(step, type)) states.apply(run, patch, limits);
  } catch (failure) {
    throw asRejection(where, failure);
  }
  noteAnswerKey(store, run, sent);
  run.movesAsOf(at);
  events.record(run, 'answered', { signal: type });
  if (isRejection(step, type)) {
    record.error = rejected(command.data).at(record.workflow, step.name);
    transitions.send(run, { type: 'gate.rejected' });
  } else {
    transitions.completeStep(run, { type: 'gate.answered' });
  }
  return undefined;
}

function gateFor(run: Run, { type, step: wanted, gateId, pass }: AnswerCommand): Visit<GateStep> {
  const { record, program } = run;
  const step = needAt(record) === 'awaitAnswer' ? program?.steps.get(record.step as string) : undefined;
  const isMeant =
    (wanted ?? record.step) === record.step && (pass ?? record.context.pass) === record.context.pass;
  const isCurrent = gateId === undefined || gateId === gateIdOf(record.nonce, record.gateCount);
  if (program && step?.kind === 'gate' && ANSWERS[step.gate].includes(type) && isMeant && isCurrent)
    return { run, program, step };
  throw notWaiting(record, type, isCurrent ? wanted : gateId);
}
