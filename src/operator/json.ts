import { types } from 'node:util';
import { mistake } from './mistake.js';
import { printable } from './text.js';

export function toJson(value: unknown): string {
  return JSON.stringify(value, plainForm, 2).split('\n').map(printable).join('\n');
}

export function toJsonLine(value: unknown): string {
  return printable(JSON.stringify(value, plainForm));
}

function plainForm(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  // A Buffer has been through its own toJSON by now.
  const value = this[key];
  if (value instanceof Uint8Array || value instanceof ArrayBuffer)
    return Buffer.from(new Uint8Array(value)).toString('base64');
  if (types.isTypedArray(value)) return [...value];
  if (value instanceof Map || value instanceof Set) return [...value];
  const isUnwritable = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
  return isUnwritable ? String(value) : converted;
}

/** `source` names the text in a refusal. */
export function parseJson(text: string, source: string, advice = ''): unknown {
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
