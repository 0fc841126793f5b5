// Links and large values share rows with their neighbours. Each is held to a plain map, across commits and reopens.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { drain } from '../../src/rules/work.js';
import { Store } from '../../src/store/store.js';
import { Disk } from '../simulation/disk.js';

const saving = fc.constantFrom('commit', 'snapshot', 'reopen');

class Site {
  readonly disk = new Disk();
  store = new Store(this.disk.open());

  async save(how: string) {
    await (how === 'snapshot' ? this.store.snapshot() : this.store.commit());
    if (how === 'reopen') this.store = new Store(this.disk.open());
  }

  keys(table: string) {
    return [...this.disk.rows.keys()].filter((key) => key.startsWith(table));
  }
}

test("a run's dependents are those that were linked, however many come and go", async () => {
  const linking = fc.record({
    id: fc.constantFrom('a', 'ab'),
    first: fc.integer({ min: 1, max: 120 }),
    count: fc.integer({ min: 1, max: 40 }),
    number: fc.option(fc.nat(2), { freq: 3 }),
  });
  const relative = (sequence: number) => ({ id: `run ${sequence}`, sequence });
  let crowds = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.oneof(linking, saving), { maxLength: 20, size: 'max' }), async (moves) => {
      const site = new Site();
      const links = { a: new Map(), ab: new Map() };
      for (const move of moves) {
        if (typeof move === 'string') await site.save(move);
        const { dependents } = site.store.waits;
        for (let sequence = move.first; sequence < move.first + move.count; sequence++) {
          if (move.number === null) dependents.remove(move.id, relative(sequence));
          else dependents.add(move.id, relative(sequence), move.number);
          links[move.id].set(sequence, move.number ?? undefined);
        }
        for (const [id, numbers] of Object.entries(links)) {
          const all = [...numbers.keys()].sort((a, b) => a - b).map(relative);
          const standing = all.filter(({ sequence }) => numbers.get(sequence) !== undefined);
          expect([...dependents.of(id)]).toEqual(standing);
          expect(all.map((one) => dependents.lastWaitOf(id, one))).toEqual(
            all.map((one) => numbers.get(one.sequence)),
          );
          const older = standing.filter(({ sequence }) => sequence < 96);
          expect(dependents.newest(id, 96, 35)).toMatchObject(older.reverse().slice(0, 35));
        }
      }
      await site.save('snapshot');
      crowds += Number(site.keys('crowd/').length > 1);
      for (const [id, numbers] of Object.entries(links))
        for (const sequence of numbers.keys()) site.store.waits.dependents.remove(id, relative(sequence));
      await site.save('snapshot');
      expect([...site.keys('crowd/'), ...site.keys('dependents/')]).toEqual([]);
    }),
    { seed: 1, numRuns: 100 },
  );
  expect(crowds).toBeGreaterThan(30);
});

test('a large value stays until it is deleted, and its row goes with the last', async () => {
  const adding = fc.record({
    length: fc.constantFrom(10, 300, 7000, 20_000),
    count: fc.constantFrom(1, 3, 70),
  });
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.oneof(adding, fc.nat(), saving, fc.constant(null)), { maxLength: 15, size: 'max' }),
      async (moves) => {
        const site = new Site();
        const texts = new Map();
        for (const move of moves) {
          if (typeof move === 'string') await site.save(move);
          const { values } = site.store;
          if (move === null) drain(values.compact());
          for (let index = 0; index < move?.count; index++) {
            const text = `${texts.size}`.padEnd(move.length, '.');
            texts.set(values.add([text]), text);
          }
          const kept = [...texts.keys()].filter((number) => texts.get(number));
          if (typeof move === 'number' && kept.length > 0) {
            values.delete(kept[move % kept.length]);
            texts.set(kept[move % kept.length], undefined);
          }
          const found = Array.from(texts.keys(), (number) =>
            values.has(number) ? values.require(number, 'a')[0] : undefined,
          );
          expect(found).toEqual([...texts.values()]);
        }
        for (const [number, text] of texts) if (text) site.store.values.delete(number);
        await site.save('reopen');
        drain(site.store.values.compact());
        await site.save('snapshot');
        expect([...site.keys('value/'), ...site.keys('deleted/')]).toEqual([]);
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});

test('a flipped bit in a row of large values never gives a wrong one, and in one value spares the others', async () => {
  const site = new Site();
  const texts = ['first', 'second', 'third'];
  const numbers = texts.map((text) => site.store.values.add([text]));
  await site.save('snapshot');
  const [key, ...others] = site.keys('value/');
  expect(others).toEqual([]);
  const row = Buffer.from(site.disk.rows.get(key));
  const readWith = (place: number) => {
    site.disk.apply(new Map([[key, row.map((byte, index) => (index === place ? byte ^ 1 : byte))]]));
    const { values } = new Store(site.disk.open());
    return numbers.map((number) => {
      try {
        return values.require(number, 'a')[0];
      } catch (error) {
        return `${error.code} of ${error.id}`;
      }
    });
  };
  for (const place of row.keys())
    for (const [index, found] of readWith(place).entries())
      expect([texts[index], 'store_corrupt of a'], `byte ${place}`).toContain(found);
  expect(readWith(row.indexOf('second'))).toEqual(['first', 'store_corrupt of a', 'third']);
});

test('a damaged row of large values keeps the sound ones through a deletion, and goes with the last', async () => {
  const site = new Site();
  const numbers = ['first', 'second', 'third'].map((text) => site.store.values.add([text]));
  await site.save('snapshot');
  const [key] = site.keys('value/');
  const row = Buffer.from(site.disk.rows.get(key));
  for (const place of row.keys())
    for (const bit of [1, 16, 128]) {
      site.disk.apply(new Map([[key, row.map((byte, index) => (index === place ? byte ^ bit : byte))]]));
      const store = new Store(site.disk.open());
      const others = () => numbers.slice(1).map((number) => store.values.encoded(number)?.join());
      const before = others();
      store.values.delete(numbers[0]);
      drain(store.values.compact());
      await store.snapshot();
      expect(others(), `byte ${place}`).toEqual(before);
      for (const number of numbers.slice(1)) store.values.delete(number);
      drain(store.values.compact());
      await store.snapshot();
      expect(site.keys('value/'), `byte ${place}`).toEqual([]);
    }
});

test('a bundle is written again once for all that it has lost, and that counts towards the next commit', async () => {
  const site = new Site();
  const numbers = Array.from({ length: 10 }, (_, index) => site.store.values.add([`${index}`.repeat(1000)]));
  await site.save('snapshot');
  const [key] = site.keys('value/');
  const row = site.disk.rows.get(key);
  for (const number of numbers.slice(0, 7)) {
    site.store.values.delete(number);
    await site.save(number % 2 ? 'reopen' : 'snapshot');
  }
  expect(site.disk.rows.get(key)).toBe(row);
  drain(site.store.values.compact());
  expect(Math.round(site.store.values.pendingBytes / 1000)).toBe(3);
  await site.save('snapshot');
  const text = Buffer.from(site.disk.rows.get(key)).toString();
  expect([...'0123456789'].filter((digit) => text.includes(digit.repeat(1000)))).toEqual(['7', '8', '9']);
  expect(site.keys('deleted/')).toEqual([]);
});
