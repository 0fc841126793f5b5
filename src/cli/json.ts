import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { quote } from '../contract/text.js';
import { printable } from './layout.js';
import { type Call, mistake, type Option } from './verb.js';

export function toJson(value: unknown): string {
  return JSON.stringify(value, plainForm, 2).split('\n').map(printable).join('\n');
}

export function toJsonLine(value: unknown): string {
  return printable(JSON.stringify(value, plainForm));
}

function plainForm(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  // A Buffer has been through its own toJSON by now.
  const value = this[key];
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (value instanceof Map || value instanceof Set) return [...value];
  const isUnwritable = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
  return isUnwritable ? String(value) : converted;
}

export function jsonOption(what: string): Option {
  return { value: 'json', help: `${what}: JSON, @file, or - for standard input.` };
}

/** Undefined if the option is not given. */
export async function readJson(call: Call, option: string): Promise<unknown> {
  const given = call.text(option);
  if (given === undefined) return undefined;
  if (given === '-') return parse(decode(await buffer(call.stdin), 'Standard input'), 'Standard input');
  if (!given.startsWith('@')) return parse(given, `--${option}`, ' For a file, put @ before its name.');
  const source = `The file ${quote(given.slice(1))}`;
  const bytes = await readFile(given.slice(1)).catch((error: Error) => {
    throw mistake(`${source} cannot be read: ${error.message}.`);
  });
  return parse(decode(bytes, source), source);
}

function decode(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw mistake(`${source} is not in UTF-8, the encoding of JSON. Save it as UTF-8.`);
  }
}

function parse(text: string, source: string, advice = ''): unknown {
  if (text.trim() === '') throw mistake(`${source} is empty. It should hold JSON, such as {}.`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw mistake(`${source} is not valid JSON: ${(error as Error).message}.${advice}`);
  }
  // JSON.parse would round a long id to its neighbour, and say nothing.
  for (const [token] of text.replace(/\\./g, '').matchAll(/"[^"]*"|[\d.eE+-]+/g)) {
    if (/^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)))
      throw mistake(`${source} holds ${token}, which is too large to keep exactly. Put it in quotes.`);
  }
  return value;
}
