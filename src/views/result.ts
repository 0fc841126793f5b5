import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { rejectionFor } from '../rules/failure.js';
import { copyValue } from '../state/copy.js';
import type { Layer } from '../state/layers.js';
import { publicState, type State } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import { failedUndosNote } from './failed-undos.js';

/** What `result` resolves or rejects with, for a finished run. Give its state if that is at hand. */
export function resultOf(store: Store, record: RunRecord, state?: Layer): State | WaitstateError {
  const { id, workflow, step, error } = record;
  if (record.status === 'completed') return copyValue(publicState((state ?? store.states.of(record)).values));
  const note = failedUndosNote(store, record);
  if (error) return rejectionFor(id, workflow, { ...error, message: error.message + note });
  const message = `Run ${quote(id)} of workflow ${quote(workflow)} was cancelled.${note}`;
  return new WaitstateError('cancelled', message, { id, step });
}
