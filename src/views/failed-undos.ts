import { quote } from '../contract/text.js';
import { clip } from '../rules/thrown.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';

const MAX_MESSAGE_LENGTH = 200;

/** A sentence to append to any message about the run. Empty unless an undo has given up. */
export function failedUndosNote(store: Store, { id, undoErrors }: RunRecord): string {
  if (undoErrors === 0) return '';
  const { step, message } = store.undoErrors.require(id, 0);
  const which = undoErrors === 1 ? 'An undo gave up, at' : `${undoErrors} undos gave up, the first at`;
  return ` ${which} ${quote(step)}: ${clip(message, MAX_MESSAGE_LENGTH)}`;
}
