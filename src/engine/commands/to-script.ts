import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { Schema } from '../../definition/definition.js';
import type { AnswerCommand, Command, SignalCommand } from '../../rules/commands.js';
import { ambiguousAnswer, notWaiting } from '../../rules/refusals.js';
import { callKey, gatesFitting, type OpenCall } from '../../rules/script/calls.js';
import type { Call } from '../../rules/script/made-call.js';
import { admitData } from '../../rules/values.js';
import type { Envelope } from '../../store/mailboxes.js';
import { Ledger } from '../kinds/script/ledger.js';
import type { ScriptParts } from '../kinds/script/parts.js';
import { codeOfOpenCall, mayHaveChanged } from '../kinds/script/present-code.js';
import { noteAnswerKey } from '../runs/messages.js';
import type { Run } from '../runs/run.js';
import { checked, Postponed } from './checked.js';

export function isInScript({ record }: Run): boolean {
  return record.kind === 'script' && record.script?.visit !== undefined && record.finishOrder === 0;
}

export function answerCall(
  parts: ScriptParts,
  run: Run,
  sent: AnswerCommand,
  at: number,
): Postponed | undefined {
  const { record } = run;
  const { type, id } = sent;
  // A script that differs from its saved calls keeps the answer, like a signal, until it is freed.
  const program =
    run.program ?? (record.script?.conflict && parts.registry.get(record.workflow, record.version));
  const ledger = new Ledger(parts, run);
  const gates = program ? gatesFitting(ledger.open.all(), sent) : [];
  const [call] = gates;
  if (!program || !call?.gate) throw notWaiting(record, type, sent.gateId ?? sent.step);
  if (!run.program && call.hasSchema) throw notWaiting(record, type, sent.gateId ?? sent.step);
  if (gates.length > 1) throw ambiguousAnswer(id, type, gates);
  const where = `${type}() for run ${quote(id)}, call ${quote(call.name)}`;
  const { limits } = program;
  const isReason = call.gate.kind === 'approval' && type === 'reject';
  // Pinned to this gate, so that it cannot slip into a later one while its schema runs.
  const pinned = { ...sent, gateId: call.gate.id };
  const take = (output: unknown): { data: unknown } => ({ data: admitData(where, output, limits) });
  const command =
    isReason || sent.wasPutToCall
      ? pinned
      : withSchemaOf(parts, run, call, (schema) =>
          checked(
            { ...pinned, wasPutToCall: true },
            { schema, where, what: 'the data', value: sent.data, codecs: limits.codecs, take },
          ),
        );
  if (command instanceof Postponed) return command;
  const { data } = take(command.data);
  const receipt = noteAnswerKey(parts.store, run, sent, callKey(call));
  call.gate.answer = { type, data, isChecked: command.isChecked === true, receipt };
  ledger.open.decide(call, 'met');
  run.movesAsOf(at);
  parts.events.record(run, 'answered', { signal: type, call: call.name });
  ledger.goOn();
  return undefined;
}

/** Refuses a signal that does not fit the wait that is open for it. Otherwise it carries the schema's output. */
export function checkedForCall(
  parts: ScriptParts,
  run: Run,
  sent: SignalCommand,
  where: string,
): SignalCommand | Postponed {
  const call = sent.wasPutToCall ? undefined : new Ledger(parts, run).open.listenerFor(sent.name, sent.data);
  if (!call || !(call.hasSchema || mayHaveChanged(parts, run))) return sent;
  if (!run.program) {
    const problem = `${where} cannot be checked against its schema.`;
    throw new WaitstateError('unknown_workflow', `${problem} ${run.record.blockedReason}`, { id: sent.id });
  }
  const { limits } = run.program;
  const passed = { ...sent, wasPutToCall: true };
  return withSchemaOf(parts, run, call, (schema) => {
    const take = (value: unknown): Partial<SignalCommand> => ({
      // The data itself stays as it was sent, since another wait may take it after all.
      isChecked: sent.isChecked ?? false,
      forCall: {
        call: callKey(call),
        schema: schema && parts.registry.markOf(schema, parts.environment),
        output: admitData(where, value, limits),
      },
    });
    const check = { schema, where, what: 'the data', value: sent.data, codecs: limits.codecs, take };
    return schema ? checked<SignalCommand>({ ...passed, isChecked: false }, check) : passed;
  });
}

/** Gives a signal that has just been put in the mailbox to the oldest wait that it fits, if there is one. */
export function offerToCalls(
  parts: ScriptParts,
  run: Run,
  envelope: Envelope,
  data: unknown,
  at: number,
): boolean {
  const ledger = new Ledger(parts, run);
  // A blocked run's timers have not fired.
  ledger.open.expire(at, 'message');
  const call = ledger.open.listenerFor(envelope.name, data);
  if (call) ledger.open.match(call, envelope);
  ledger.goOn();
  return call !== undefined;
}

/** A schema is code, so for a script that has left memory it takes a replay. */
function withSchemaOf<Checked extends Command>(
  parts: ScriptParts,
  run: Run,
  open: OpenCall,
  check: (schema: Schema | undefined) => Checked | Postponed,
): Checked | Postponed {
  const found = codeOfOpenCall(parts, run, open);
  if (!(found instanceof Promise)) return check(schemaIn(found));
  return new Postponed(
    found
      .then((call) => check(schemaIn(call)))
      .then((outcome) => (outcome instanceof Postponed ? outcome.command : outcome)),
  );
}

function schemaIn(call: Call | undefined): Schema | undefined {
  const request = call?.request;
  return request?.kind === 'signal' || request?.kind === 'gate' ? request.step.schema : undefined;
}
