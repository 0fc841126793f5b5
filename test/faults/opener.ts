// Opens and closes stores of different names, and prints how many bytes each leaves behind.
import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { connect, openEngine } from 'waitstate';
import { verifyDatabase } from '../../src/store/open.js';
import { salvage } from '../../src/store/salvage.js';

const { original, root, use, afterImport } = JSON.parse(process.argv[2]);
const ROUNDS = 30;

// The first copy of lmdb to open a store does the opening for every other, and lists their stores.
if (afterImport) await (await import('lmdb')).open({ path: join(root, 'own') }).close();

const uses = {
  engine: async (path) => (await openEngine({ path })).close(),
  connection: async (path) => (await connect({ path })).close(),
  async tools(path) {
    await verifyDatabase(path);
    await using connection = await connect({ path });
    await connection.backup(`${path}-backup`);
    await salvage(path, `${path}-salvaged`, () => {});
  },
};

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

async function bytesAfter(name: string): Promise<number> {
  for (let round = 0; round < ROUNDS; round++) {
    const path = join(root, `${name}-${round}`);
    mkdirSync(path);
    copyFileSync(join(original, 'data.mdb'), join(path, 'data.mdb'));
    await uses[use](path);
  }
  for (let pass = 0; pass < 3; pass++) await turn().then(() => collect());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

const before = await bytesAfter('warm');
console.log(((await bytesAfter('measured')) - before) / ROUNDS);
