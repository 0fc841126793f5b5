import type { Envelope } from '../../store/mailboxes.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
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

/** A rerun forgets the key, so that the gate can be answered again. */
export function noteAnswerKey(
  { mailboxes, history, taken }: Store,
  { record }: Run,
  key: string | undefined,
  call?: string,
): void {
  const receipt = mailboxes.addReceipt(record, key);
  const visit = history.current(record);
  if (visit && receipt !== undefined) taken.add(record, { tick: tickOf(record, visit), call, receipt });
}
