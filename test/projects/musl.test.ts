import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { root, sharedDirectory, start, succeed } from '../package/programs.js';
import { modules, node, project } from './support.js';

// No Node that is built for musl runs here. These test the parts that differ there, one at a time.
const app = project(sharedDirectory(), 'projects/fixtures/musl');
const isLinux = process.platform === 'linux';
const hasMusl = !spawnSync('musl-gcc', ['--version']).error;

test.runIf(isLinux)("on Alpine the lock module's loader finds no build, and ours does", async () => {
  cpSync(join(root, 'test/package/app/job.mjs'), join(app, 'job.mjs'));
  // LIBC keeps lmdb to the build that this Node can load.
  const asAlpine = (...args: string[]) =>
    start(node, ['--require', './as-alpine.cjs', ...args], { cwd: app, env: { LIBC: 'glibc' } }).ended;
  expect((await asAlpine('--eval', "require('fs-native-extensions')")).output).toContain('Cannot find addon');
  expect(await asAlpine('job.mjs')).toEqual({ code: null, output: '' });
  expect(await asAlpine('job.mjs', 'finish')).toEqual({ code: 0, output: '14\n' });
});

test.runIf(isLinux)('lmdb brings a musl build', () => {
  expect(readdirSync(join(modules, `@lmdb/lmdb-linux-${process.arch}`))).toContain('node.napi.musl.node');
});

describe.runIf(hasMusl || process.env.REQUIRE_MUSL)("under musl's loader, the lock's binary", () => {
  const addon = join(
    modules,
    `fs-native-extensions/prebuilds/linux-${process.arch}/fs-native-extensions.node`,
  );

  beforeAll(() => succeed('musl-gcc', ['-rdynamic', 'lock.c', '-o', 'lock'], app).then(() => {}));

  test("lacks no function but Node's", async () => {
    const loader = readdirSync('/lib').find((name) => name.startsWith('ld-musl-'));
    const { output } = await start(`/lib/${loader}`, ['--list', addon], { cwd: app }).ended;
    const lacking = Array.from(output.matchAll(/(\w+): symbol not found/g), (match) => match[1]);
    expect(lacking).toContain('napi_create_function');
    expect(lacking.filter((name) => !/^(napi|node_api|uv)_/.test(name))).toEqual([]);
  });

  test('is refused the lock of an open engine, and keeps an engine out in turn', async () => {
    const { openEngine } = createRequire(join(app, 'package.json'))('waitstate');
    const path = join(app, 'contested');
    const tryLock = async () => {
      const child = spawn(join(app, 'lock'), [addon, join(path, 'owner.lock')]);
      onTestFinished(() => void child.kill());
      return String(await Promise.race([once(child.stdout, 'data'), once(child, 'close')]));
    };
    const engine = await openEngine({ path });
    expect(await tryLock()).toBe('refused\n');
    await engine.close();
    expect(await tryLock()).toBe('locked\n');
    await expect(openEngine({ path })).rejects.toMatchObject({ code: 'store_locked' });
  });
});
