import { expect, test } from 'vitest';
import { StoredRun } from '../../src/restate/stored-run.js';
import { encodeRow } from '../../src/store/codec.js';

test('a read that fails on shards which no longer fit is answered, not left for Restate to replay', async () => {
  // The root names a shard that the run has cleared by the time it is asked for.
  const root = { format: 3, index: { inline: new Map(), apart: new Set(['dependencies']) } };
  const stored = await StoredRun.read({ key: 'run:a', get: async (key) => (key === 'run' ? root : null) });
  const read = (shards) => shards.get('part/a\0dependencies').length;
  expect(await stored.view(read, (error) => error)).toBeInstanceOf(TypeError);
});

test('so is one that fails to upgrade a run, because a shard does not fit its record', async () => {
  // A record of format 2.
  const record = ['flow', 1, 1, 0, 0, 'completed', null, null, 'completed', {}, 0, [], [1, []], 1, 26, 1];
  const shardOf = (key, value) => new Map([[key, encodeRow(key, value)]]);
  const state = {
    run: {
      index: { inline: new Map([['main', shardOf('run/a', record)]]), apart: new Set(['dependencies']) },
    },
    'shard/dependencies': shardOf('part/a\0dependencies', 'no list'),
  };
  const stored = await StoredRun.read({ key: 'run:a', get: async (key) => state[key] });
  expect(
    await stored.view(
      () => 'read',
      (error) => error,
    ),
  ).toBeInstanceOf(TypeError);
  expect(() => stored.save({ set() {}, clear() {} })).toThrow(TypeError);
});
