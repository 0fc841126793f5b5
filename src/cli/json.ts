import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { quote } from '../contract/text.js';
import { parseJson } from '../operator/json.js';
import { mistake } from '../operator/mistake.js';
import type { Call, Option } from './verb.js';

export function jsonOption(what: string): Option {
  return { value: 'json', help: `${what}: JSON, @file, or - for standard input.` };
}

/** Undefined if the option is not given. */
export async function readJson(call: Call, option: string): Promise<unknown> {
  const given = call.text(option);
  if (given === undefined) return undefined;
  if (given === '-') return parseJson(decode(await buffer(call.stdin), 'Standard input'), 'Standard input');
  if (!given.startsWith('@')) return parseJson(given, `--${option}`, ' For a file, put @ before its name.');
  const source = `The file ${quote(given.slice(1))}`;
  const bytes = await readFile(given.slice(1)).catch((error: Error) => {
    throw mistake(`${source} cannot be read: ${error.message}.`);
  });
  return parseJson(decode(bytes, source), source);
}

function decode(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw mistake(`${source} is not in UTF-8, the encoding of JSON. Save it as UTF-8.`);
  }
}
