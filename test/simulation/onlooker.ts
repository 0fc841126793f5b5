import { deepStrictEqual } from 'node:assert';
import { readListOptions } from '../../src/client/filters.js';
import { readHistoryOptions } from '../../src/client/rerun.js';
import { Reader } from '../../src/connect/reader.js';
import { RUN_STATUSES } from '../../src/contract/statuses.js';
import { drain } from '../../src/rules/work.js';
import type { Database } from '../../src/store/database.js';
import { snapshotOf } from '../../src/store/overlay.js';
import { pageReading } from '../../src/views/finding/page.js';
import { historyOf } from '../../src/views/history.js';
import type { RunSource } from '../../src/views/source.js';
import { statsOf } from '../../src/views/stats.js';
import { detailsOf } from '../../src/views/status.js';
import { timelineOf } from '../../src/views/timeline.js';

function listOf(source: RunSource, filter: object) {
  const reading = pageReading(readListOptions({ ...filter, limit: 1000 }));
  for (;;) {
    const page = reading(source);
    if (page) return page.runs;
  }
}

/** What a connection's calls would give. */
function viewsOf(source: RunSource) {
  const stats = statsOf(source.store, { now: 0, hasOwner: true });
  return {
    stats,
    byStatus: RUN_STATUSES.filter((status) => stats.runs[status] > 0).map((status) =>
      listOf(source, { status }),
    ),
    runs: listOf(source, {}).map(({ id }) => [
      drain(detailsOf(source, id)),
      timelineOf(source, id),
      drain(historyOf(source, id, readHistoryOptions(undefined))),
    ]),
  };
}

/** A connection in another process, which outlives every crash and keeps its place in the journal. */
export class Onlooker {
  readonly #reader: Reader;

  constructor(
    private readonly disk: Database,
    seen = disk,
  ) {
    this.#reader = new Reader(seen);
  }

  /** Throws unless it sees what a newcomer would, were the last commit a snapshot. */
  look(): void {
    deepStrictEqual(this.#reader.read(viewsOf), new Reader(snapshotOf(this.disk)).read(viewsOf));
  }
}
