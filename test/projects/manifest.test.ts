import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { satisfies } from 'semver';
import { expect, test } from 'vitest';
import { root, sharedDirectory, succeed } from '../package/programs.js';
import { modules, node, tarball, tool } from './support.js';

const scratch = sharedDirectory();
const manifest = JSON.parse(readFileSync(join(modules, 'waitstate/package.json'), 'utf8'));

test('publint has nothing to say', async () => {
  const output = await succeed(node, [tool('.bin/publint'), 'run', tarball, '--strict'], scratch);
  expect(output).toContain('All good!');
});

test('attw finds the right types for every entry point, under every resolution', async () => {
  const output = await succeed(node, [tool('.bin/attw'), tarball, '--no-definitely-typed'], scratch);
  expect(output).toContain('No problems found');
});

test('engines admits only releases of Node that have zlib.crc32', () => {
  const releases = ['18.20.8', '20.14.0', '20.15.0', '20.20.2', '21.7.3', '22.1.0', '22.2.0', '24.0.0'];
  const admitted = releases.filter((release) => satisfies(release, manifest.engines.node));
  expect(admitted).toEqual(['20.15.0', '20.20.2', '22.2.0', '24.0.0']);
});

test.each(['lmdb', 'fs-native-extensions'])('%s is pinned, because we rely on its insides', (name) => {
  expect(manifest.dependencies[name]).toMatch(/^\d+\.\d+\.\d+$/);
});

test("an install has none of the inspector's libraries", () => {
  const names = ['xstate', '@statelyai', 'partysocket', 'superjson', 'ws'];
  expect(names.filter((name) => existsSync(join(modules, name)))).toEqual(['xstate']);
});

test.each(['.', 'bench', 'test/projects'])('the lock file in %s names no registry', (directory) => {
  expect(readFileSync(join(root, directory, 'package-lock.json'), 'utf8')).not.toMatch(/"resolved": "http/);
});
