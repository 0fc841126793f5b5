import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CommitGate } from '../../src/store/commit-gate.js';
import { LmdbDatabase } from '../../src/store/lmdb.js';
import { tempDirectory } from '../support/stores.js';

/** Tells where a commit is made, on a disk that takes so long for it. */
function committer({ isAlone = true } = {}) {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  let last: { ms: number; place?: string };
  const writeIn = (place: string) => () => {
    now += last.ms;
    last.place = place;
  };
  const root = { transactionSync: writeIn('loop'), batch: writeIn('pool') };
  const locks = { commit: (commit) => commit(), commitAlone: (commit) => isAlone && !commit() };
  const lmdb = new LmdbDatabase(root, locks);
  return async (ms: number, rows = 1, bytes = 100) => {
    last = { ms };
    await lmdb.commit(new Map(Array.from({ length: rows }, (_, index) => [`${index}`, Buffer.alloc(bytes)])));
    return last.place;
  };
}

test('a small commit holds the event loop only while the disk is quick', async () => {
  const commit = committer();
  const places = [];
  for (const ms of [0.3, 0.3, 0.3, 10, 10, 10]) places.push(await commit(ms));
  expect(places).toEqual(['pool', 'loop', 'loop', 'loop', 'pool', 'pool']);
  for (let count = 0; count < 10; count++) await commit(0.3);
  expect(await commit(0.3)).toBe('loop');
});

test('a commit of many rows or bytes does not, nor one that might wait for another writer', async () => {
  const commit = committer();
  await commit(0.1);
  expect([await commit(0.1, 5), await commit(0.1, 1, 5000), await commit(0.1)]).toEqual([
    'pool',
    'pool',
    'loop',
  ]);
  const amongOthers = committer({ isAlone: false });
  await amongOthers(0.1);
  expect(await amongOthers(0.1)).toBe('pool');
});

test.runIf(process.platform === 'linux')(
  'a commit is alone only while no other handle has one under way',
  async () => {
    const path = join(tempDirectory(), 'locks');
    const [one, other] = [1, 2].map(() => {
      const descriptor = openSync(path, 'a+');
      onTestFinished(() => closeSync(descriptor));
      return new CommitGate(descriptor);
    });
    const commit = vi.fn();
    await one.pass(async () =>
      expect([one.passAlone(commit), other.passAlone(commit)]).toEqual([false, false]),
    );
    expect(one.whileShut(() => other.passAlone(commit))).toBe(false);
    expect(one.passAlone(() => expect(other.passAlone(commit)).toBe(false))).toBe(true);
    expect(commit).not.toHaveBeenCalled();
    expect(other.passAlone(commit)).toBe(true);
    expect(commit).toHaveBeenCalledOnce();
  },
);
