import { streamKeys, streamProblems } from '../audit/streams.js';
import type { RunRecord } from '../run-record.js';
import type { Copy } from './copy.js';

/** Whole or not at all, since a reader could not tell that a stream had holes. The feeds are built afresh. */
export function* copyStream(
  copy: Copy,
  run: RunRecord,
  note: (change: string) => void,
): Generator<void, void> {
  const { store } = copy.source;
  const head = store.streams.head(run.id);
  if (!streamProblems(store, run).next().done) {
    note('has lost its stream, of which a part was damaged');
    run.hasEmitted = false;
  }
  if (head === undefined) return;
  copy.cover({ sequence: Math.max(...head.feeds) });
  if (!run.hasEmitted) return copy.store.streams.putHead(run.id, { ...head, count: 0, sizeBytes: 0 });
  for (const key of streamKeys(store, run)) yield void copy.take(key);
  for (const position of store.streams.positions(run.id)) {
    copy.cover({ sequence: position });
    yield copy.store.streams.list(run, head, position);
  }
}
