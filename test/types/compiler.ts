import { start, tsc } from '../package/programs.js';

/** `TSC` is the path of another version's `bin/tsc`. The package itself is always built with its own. */
const compiler = process.env.TSC ?? tsc;

export const COMPILES = { code: 0, output: '' };

export function compile(project: string) {
  return start(process.execPath, [compiler, '-p', '.', '--pretty', 'false'], { cwd: project }).ended;
}
