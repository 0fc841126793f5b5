import type { Schema } from '../../definition/definition.js';
import type { AnswerCommand } from '../../rules/commands.js';
import { StepFailure } from '../../rules/failure.js';
import { checkAgainst } from '../../rules/schemas.js';
import { admitObject } from '../../rules/values.js';
import { awaiting, type Work } from '../../rules/work.js';
import { copyOut } from '../../state/copy.js';
import type { ValueLimits } from '../../state/measure.js';
import type { Envelope } from '../../store/mailboxes.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
import { SCHEMA_PATIENCE_MS } from '../commands/checked.js';
import type { Scheduler } from '../scheduler.js';
import type { Run } from './run.js';

/** Takes a signal out of the mailbox, and keeps it for a rerun to put back. `call` is the key of a script's call. */
export function consumeSignal(
  { mailboxes, history, taken }: Store,
  { record, program }: Run,
  envelope: Envelope,
  call?: string,
): void {
  const visit = history.current(record);
  const signal = { ...envelope, ...mailboxes.contentsOf(record, envelope.number) };
  if (visit && program?.definition.keepsHistory)
    taken.add(record, { tick: tickOf(record, visit), call, signal });
  else if (visit) taken.skip(record, tickOf(record, visit));
  mailboxes.remove(record, envelope);
}

/** A rerun forgets the key, so that the gate can be answered again. Gives what it is filed under. */
export function noteAnswerKey(
  { mailboxes, history, taken }: Store,
  { record }: Run,
  answer: AnswerCommand,
  call?: string,
): string | undefined {
  const receipt = mailboxes.addReceipt(record, answer);
  const visit = history.current(record);
  if (visit && receipt !== undefined) taken.add(record, { tick: tickOf(record, visit), call, receipt });
  return receipt;
}

/** For a message that no schema saw when it was sent. Undefined if the data does not fit, or if the schema never says. */
export function* checkHeld(
  scheduler: Scheduler,
  schema: Schema,
  data: unknown,
  limits: ValueLimits,
): Work<{ output: unknown } | undefined> {
  const take = (value: unknown): { output: unknown } => ({
    output: admitObject('the data', { value }, limits).values.value,
  });
  let cancel: (() => void) | undefined;
  try {
    const checked = checkAgainst(schema, 'the data', () => copyOut(data, limits.codecs), take);
    if (!(checked instanceof Promise)) return checked;
    const late = new Promise<undefined>((resolve) => {
      cancel = scheduler.alarms.after(SCHEMA_PATIENCE_MS, () => resolve(undefined));
    });
    return yield* awaiting(Promise.race([checked, late]));
  } catch (failure) {
    if (failure instanceof StepFailure) return undefined;
    throw failure;
  } finally {
    cancel?.();
  }
}
