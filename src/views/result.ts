import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { rejectionFor } from '../rules/failure.js';
import { copyOut } from '../state/copy.js';
import type { Layer } from '../state/layers.js';
import { publicState, type State } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import { shownError } from './error.js';
import { failedUndosNote } from './failed-undos.js';
import type { RunSource } from './source.js';

/** What `result` resolves or rejects with, for a finished run. Give its state if that is at hand. */
export function resultOf(
  { store, decoder }: RunSource,
  record: RunRecord,
  state?: Layer,
): State | WaitstateError {
  const { id, workflow, step, error } = record;
  if (record.status === 'completed')
    return copyOut(publicState((state ?? store.states.of(record)).values), decoder);
  const note = failedUndosNote(store, record);
  if (error)
    return rejectionFor(id, workflow, {
      ...copyOut(error, decoder),
      message: shownError(record, error).message + note,
    });
  const message = `Run ${quote(id)} of workflow ${quote(workflow)} was cancelled.${note}`;
  return new WaitstateError('cancelled', message, { id, step });
}
