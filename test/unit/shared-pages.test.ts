import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OutcomePages, PAGE_PLACES } from '../../src/store/outcome-pages.js';
import { Rows } from '../../src/store/rows.js';
import { StatusIndex } from '../../src/store/status-index.js';
import { Disk } from '../simulation/disk.js';

const PAUSES = fc.constantFrom('begin a snapshot', 'end it');

/** Rows whose snapshots take time, as on a real disk. */
function slowRows() {
  const disk = new Disk();
  const rows = new Rows(disk.open());
  let writes: Map<string, Uint8Array | undefined> | undefined;
  return {
    disk,
    rows,
    pause(what: string) {
      if (what === 'begin a snapshot' && writes === undefined) {
        writes = new Map();
        rows.snapshotInto(writes);
      } else if (what === 'end it' && writes) {
        disk.apply(writes);
        rows.snapshotEnded();
        writes = undefined;
      }
    },
  };
}

const ALL_THE_WAY = ['end it', 'begin a snapshot', 'end it'];

test('the index by status gives what a sorted list would, and keeps no empty page', () => {
  const sequence = fc.oneof(fc.integer({ min: 1, max: 100 }), fc.integer({ min: 1, max: 3000 }));
  const edit = fc.record({
    status: fc.constantFrom('running', 'completed'),
    at: sequence,
    isIn: fc.boolean(),
  });
  const moves = fc.array(fc.oneof({ arbitrary: edit, weight: 6 }, { arbitrary: PAUSES, weight: 1 }), {
    size: 'large',
  });
  fc.assert(
    fc.property(moves, sequence, fc.integer({ min: 1, max: 20 }), (moves, from, limit) => {
      const { disk, rows, pause } = slowRows();
      const index = new StatusIndex(rows, () => index.flush());
      const expected = { running: new Set<number>(), completed: new Set<number>() };
      const rangeOf = (status) => ({ status, workflow: 'flow', isIdle: false });
      for (const move of moves) {
        if (typeof move === 'string') {
          index.flush();
          pause(move);
          continue;
        }
        index.set(rangeOf(move.status), move.at, move.isIn ? `run ${move.at}` : null);
        expected[move.status][move.isIn ? 'add' : 'delete'](move.at);
      }
      for (const [status, places] of Object.entries(expected)) {
        const runs = [...places].sort((a, b) => a - b).map((at) => ({ id: `run ${at}`, sequence: at }));
        const [older, newer] = [
          runs.filter((run) => run.sequence < from),
          runs.filter((run) => run.sequence > from),
        ];
        expect([...index.idsIn(rangeOf(status))]).toEqual(runs.map(({ id }) => id));
        expect(index.oldestIn(rangeOf(status), from, limit)).toEqual(newer.slice(0, limit));
        expect(index.newestIn(rangeOf(status), from, limit)).toEqual(older.reverse().slice(0, limit));
        for (const at of places) index.set(rangeOf(status), at, null);
      }
      index.flush();
      for (const what of ALL_THE_WAY) pause(what);
      expect([...disk.rows.keys()]).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('outcomes read as they were set, before, during and after a snapshot, and from the journal', () => {
  const value = fc.constantFrom(
    undefined,
    7,
    2 ** 40,
    [1],
    [-0],
    [{ text: '\ud800' }],
    [Buffer.from('bytes')],
  );
  const edit = fc.record({
    id: fc.constantFrom('a', 'b'),
    place: fc.nat(35),
    more: fc.constantFrom(0, 1, 5, 15),
    name: fc.constantFrom('x', '', '\ufeff\0'),
    at: fc.constantFrom(0, 5, 2 ** 41),
    value,
  });
  const moves = fc.array(fc.oneof({ arbitrary: edit, weight: 9 }, { arbitrary: PAUSES, weight: 1 }), {
    size: 'large',
  });
  fc.assert(
    fc.property(moves, (moves) => {
      const { disk, rows, pause } = slowRows();
      const pages = new OutcomePages(rows);
      const expected = new Map<string, { id: string; place: number; value: unknown }>();
      const check = (read: OutcomePages) => {
        const values = [...expected.values()];
        expect(values.map(({ id, place }) => read.get(id, place))).toEqual(values.map(({ value }) => value));
      };
      for (const move of moves) {
        if (typeof move === 'string') {
          pause(move);
          check(pages);
          continue;
        }
        const { id, place, more, name, at, value: particulars } = move;
        const outcome = {
          place,
          name,
          occurrence: 2,
          startedAt: at,
          endedAt: at + 3,
          after: -1,
          from: 4,
          sizeBytes: 5,
          particulars,
        };
        const last = particulars === undefined ? Math.min(place + more, place | (PAGE_PLACES - 1)) : place;
        if (particulars === undefined) pages.delete(id, place, last);
        else pages.set(id, outcome);
        for (let each = place; each <= last; each++)
          expected.set(`${id} ${each}`, { id, place: each, value: particulars && outcome });
      }
      pause('end it');
      check(pages);
      const other = new Rows(disk.open());
      const reader = new OutcomePages(other);
      other.apply(rows.takeChanges());
      check(reader);
      for (const what of ALL_THE_WAY) pause(what);
      check(new OutcomePages(new Rows(disk.open())));
    }),
    { seed: 1, numRuns: 300 },
  );
});
