import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { WaitstateError } from '../contract/errors.js';
import { escapeControls } from '../contract/text.js';

// Both modules are loaded at first use, through a `require` that bundlers do not follow. Inlined, they would lose
// their binaries, and an `import` would fail where nothing can explain why.

interface LockAddon {
  tryLock(descriptor: number, offset: number, length: number, isExclusive: boolean): void;
  waitForLockSync(descriptor: number, offset: number, length: number, isExclusive: boolean): void;
  unlock(descriptor: number, offset: number, length: number): void;
}

const ADVICE =
  'If this program is bundled, keep waitstate out of the bundle and install it beside the output: ' +
  "serverExternalPackages: ['waitstate'] in Next.js, --external:waitstate in esbuild, externals in webpack. " +
  'A standalone Next.js build also needs the native modules in outputFileTracingIncludes. ' +
  `Otherwise install it again for ${process.platform}-${process.arch}, with its optional dependencies.`;

export const lmdb = lazily('lmdb', (require) => require('lmdb') as typeof import('lmdb'));

// The package's own loader looks for a musl build on Alpine, and there is none. The Linux build uses nothing
// that musl lacks. The version is pinned, so the file's place and its functions are known.
export const lockAddon = lazily('fs-native-extensions', (require) => {
  const builds = join(dirname(require.resolve('fs-native-extensions')), 'prebuilds');
  return require(
    join(builds, `${process.platform}-${process.arch}`, 'fs-native-extensions.node'),
  ) as LockAddon;
});

function lazily<Module>(name: string, load: (require: NodeJS.Require) => Module): () => Module {
  let loaded: Module | undefined;
  return () => {
    try {
      // In CommonJS, and in a bundle of that format, `import.meta` is empty.
      loaded ??= load(createRequire(import.meta.url ?? __filename));
      return loaded;
    } catch (cause) {
      const [reason = ''] = String((cause as Error).message).split('\n');
      const problem = `Could not load the native module ${name}: ${escapeControls(reason)}.`;
      throw new WaitstateError('store_failed', `${problem} ${ADVICE}`, { cause });
    }
  };
}
