// The package as build.js compiled it.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildPath } from '../harness/build.js';
import { commit } from '../harness/product.js';

export const { connectRestate, serveRestate } = await import(
  pathToFileURL(join(buildPath(commit), 'src/restate/index.js'))
);
