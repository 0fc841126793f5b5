import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../package/programs.js';

const names = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));

/** The README, then the pages under docs/. */
export const pages = ['README.md', ...names.map((name) => `docs/${name}`)];
