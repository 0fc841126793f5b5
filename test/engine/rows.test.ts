import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeRow } from '../../src/store/codec.js';
import { requestKey } from '../../src/store/inbox.js';
import { sortable } from '../../src/store/keys.js';
import { Rows } from '../../src/store/rows.js';
import { Store } from '../../src/store/store.js';
import { Table } from '../../src/store/table.js';
import { Disk } from '../simulation/disk.js';

test('a request is found though one with a later place was applied before it was written', async () => {
  const disk = new Disk();
  const store = new Store(disk.open());
  const send = (key) => disk.apply(new Map([[`inbox/${key}`, encodeRow(`inbox/${key}`, {})]]));
  const [slow, quick, next] = [1, 2, 3].map((place) => requestKey(place, 'sender'));
  send(quick);
  store.inbox.settle(quick, undefined);
  expect([...store.inbox.keys()]).toEqual([]);
  await store.commit();
  send(slow);
  send(next);
  store.inbox.settle(next, undefined);
  expect([...store.inbox.keys()]).toEqual([slow]);
});

const place = fc.nat(200);
const edit = fc.oneof(
  fc.record({ put: place }),
  fc.record({ deleteFrom: fc.constantFrom(0, 50, 100), count: fc.nat(80) }),
  fc.record({
    after: fc.constantFrom(undefined, 49, 99),
    reverse: fc.boolean(),
    limit: fc.integer({ min: 1, max: 5 }),
  }),
  fc.record({ after: fc.constantFrom(undefined, 49, 99), limit: fc.constant(1) }),
  fc.constant({ isSnapshot: true }),
);

test.each([false, true])(
  'pages agree with a sorted set through edits and snapshots; a queue: %s',
  (isQueue) =>
    fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 30, maxLength: 60 }), async (edits) => {
        const rows = new Rows(new Disk().open());
        const table = new Table(rows, 'numbers', { isQueue });
        const kept = new Set(Array(200).keys());
        for (const number of kept) table.put(sortable(number), number);
        await rows.commit();
        for (const { put, deleteFrom, count = 0, after, reverse, limit, isSnapshot } of edits) {
          if (isSnapshot) await rows.commit();
          if (put !== undefined) {
            kept.add(put);
            table.put(sortable(put), put);
          }
          for (let number = deleteFrom; number < deleteFrom + count; number++)
            if (kept.delete(number)) table.delete(sortable(number));
          if (limit === undefined) continue;
          const page = table.page({ after: after && sortable(after), reverse }, limit);
          const wanted = [...kept].filter((number) => number > (after ?? -1));
          wanted.sort((a, b) => (reverse ? b - a : a - b));
          expect(page.map(({ value }) => value)).toEqual(wanted.slice(0, limit));
        }
      }),
      { seed: 1, numRuns: 200 },
    ),
);
