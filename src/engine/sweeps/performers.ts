import { deleteStepRows, eraseRows } from '../../store/erase.js';
import { unpackRun } from '../../store/run-packing.js';
import { applyToMatches } from '../bulk/sweep.js';
import { abandon, cancelAll, retryAll } from './bulk-calls.js';
import { cancelBelow } from './cancel-tree.js';
import { finishRerun, type RewindParts } from './dependents.js';
import { type DiscardParts, discard } from './discard.js';
import { fanOut } from './fan-out.js';
import type { Performers } from './sweeps.js';

type Parts = DiscardParts & RewindParts & Parameters<typeof applyToMatches>[0] & Parameters<typeof fanOut>[0];

export function performersOf(parts: Parts): Performers {
  return {
    fanOut: (sweep) => fanOut(parts, sweep),
    cleanUp: ({ intent }) => deleteStepRows(parts.store, intent),
    cancel: ({ intent }) => cancelAll(parts, intent),
    retry: ({ intent }) => retryAll(parts, intent),
    rerun: ({ intent }) => finishRerun(parts, intent),
    discard: ({ intent }) => discard(parts, intent),
    abandon: ({ intent }) => abandon(parts, intent),
    cancelTree: ({ intent }) => cancelBelow(parts, intent),
    bulk: (sweep) => applyToMatches(parts, sweep),

    erase: ({ intent }) => eraseRows(parts.store, unpackRun(intent.id, intent.record)),
  };
}
