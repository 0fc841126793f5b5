import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as waitstate from 'waitstate';
import { RUN_EVENT_TYPES } from '../../src/contract/events.js';
import { RUN_STATUSES } from '../../src/contract/statuses.js';
import { root } from '../package/programs.js';

const read = (path: string) => readFileSync(join(root, path), 'utf8');
const captures = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), (match) => match[1]);

const page = read('docs/api.md').replace(/```[\s\S]*?```/g, '');
const documented = new Set(captures(page, /`([^`]+)`/g).flatMap((code) => code.match(/\w+/g) ?? []));

// Types leave nothing to inspect at run time, so their names come from the source.
const exported = captures(read('src/index.ts'), /export (?:type )?\{([^}]*)\}/g).flatMap((list) =>
  captures(list, /(\w+)\s*(?:,|$)/g),
);
const errorCodes = captures(read('src/contract/errors.ts'), /export type \w*ErrorCode =([^;]*);/g).flatMap(
  (union) => captures(union, /'(\w+)'/g),
);
const membersIn = (path: string) =>
  captures(read(path), /\binterface \w+([\s\S]*?)^\}/gm).flatMap((body) =>
    captures(body, /^ {2}(\w+)\??[:(<]/gm),
  );
const builder = Object.getOwnPropertyNames(Object.getPrototypeOf(waitstate.workflow('any')));

test.each([
  ['export', exported, [...Object.keys(waitstate), 'WorkflowId']],
  ['error code', errorCodes, ['step_failed', 'store_failed']],
  ['call, option and field', membersIn('src/contract/api.ts'), ['dispatch', 'workingSet', 'waitDetails']],
  ['option of a definition', membersIn('src/definition/types/options.ts'), ['backoff', 'groupKey']],
  ['limit', membersIn('src/contract/limits.ts'), ['maxDepth']],
  ['builder method', builder.filter((name) => name !== 'constructor'), ['forEach']],
  ['event', RUN_EVENT_TYPES, ['started']],
  ['status', RUN_STATUSES, ['running']],
])('api.md names every %s', (_, names, known) => {
  expect(names).toEqual(expect.arrayContaining(known));
  expect(names.filter((name) => !documented.has(name))).toEqual([]);
});

test('api.md lists no error code that does not exist', () => {
  const section = /^## Errors$([\s\S]*?)^## /m.exec(page)[1];
  const listed = captures(section, /^\| (`[^|]*)\|/gm).flatMap((cell) => captures(cell, /`(\w+)`/g));
  expect(listed.sort()).toEqual([...errorCodes].sort());
});
