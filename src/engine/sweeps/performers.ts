import { deleteStepRows, eraseRows } from '../../store/erase.js';
import { unpackRun } from '../../store/run-record.js';
import { applyToMatches } from '../bulk/sweep.js';
import { backfill } from './backfill.js';
import { cancelAll, retryAll } from './bulk-calls.js';
import { cancelBelow } from './cancel-tree.js';
import { fanOut } from './fan-out.js';
import type { Performers } from './sweeps.js';

type Parts = Parameters<typeof cancelAll>[0] &
  Parameters<typeof fanOut>[0] &
  Parameters<typeof applyToMatches>[0];

export function performersOf(parts: Parts): Performers {
  return {
    fanOut: (sweep) => fanOut(parts, sweep),
    cleanUp: ({ intent }) => deleteStepRows(parts.store, intent),
    cancel: ({ intent }) => cancelAll(parts, intent),
    retry: ({ intent }) => retryAll(parts, intent),
    cancelTree: ({ intent }) => cancelBelow(parts, intent),
    bulk: (sweep) => applyToMatches(parts, sweep),
    backfill: (sweep) => backfill(parts, sweep),
    erase: ({ intent }) => eraseRows(parts.store, unpackRun(intent.id, intent.record)),
  };
}
