import { hash } from 'node:crypto';
import { types } from 'node:util';
import { Encoded } from './encoded.js';

// 96 bits.
const LENGTH = 16;
// Longer text is replaced by its digest, so that a large value is never spelled out whole.
const MAX_TEXT = 16 * 1024;
const MAX_REMEMBERED_KEYS = 100;

/**
 * A short digest of a value that is state, as `admit` or the store gives it. The order of an object's keys, and of a
 * Map's or a Set's members, does not count, nor does a key whose value is undefined. Digests are stored, so what this
 * gives for a value must never change.
 */
export function fingerprint(value: unknown): string {
  return digest(spell(value)).slice(0, LENGTH);
}

/** Each spelling begins with its type and shows where it ends, so no two values share one. */
function spell(value: unknown): string {
  switch (typeof value) {
    case 'string':
      return spellText(value);
    case 'number':
      return `n${value};`;
    case 'bigint':
      return `i${value.toString(16)};`;
    case 'boolean':
      return value ? 't' : 'f';
    case 'object':
      return value === null ? 'z' : spellObject(value);
    default:
      return 'u';
  }
}

function spellText(text: string): string {
  // UTF-8 would turn every lone surrogate into the same character.
  if (!text.isWellFormed()) return `w${digest(Buffer.from(text, 'utf16le'))}`;
  return text.length > MAX_TEXT ? `l${digest(text)}` : `s${text.length}:${text}`;
}

function spellObject(value: object): string {
  if (Array.isArray(value)) return spellList('[', value, spell);
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    if (value instanceof Encoded) return `c${spellText(value.codec)}${spell(value.value)}`;
    if (types.isDate(value)) return `d${value.getTime()};`;
    if (types.isUint8Array(value)) return `b${digest(value)}`;
    if (types.isSet(value)) return spellList('S', Array.from(value, spell).sort(), String);
    if (types.isMap(value)) return spellList('M', Array.from(value, spell).sort(), String);
  }
  let text = '{';
  for (const [key, spelled] of keysOf(value)) {
    const member = (value as Record<string, unknown>)[key];
    if (member !== undefined) text = shortened(text + spelled + spell(member));
  }
  return `${text}]`;
}

let lastKeys: readonly string[] = [];
let lastSorted: readonly (readonly [key: string, spelled: string])[] = [];

/** In order. The objects of a long list mostly have the same ones. */
function keysOf(value: object): typeof lastSorted {
  const keys = Object.keys(value);
  if (keys.length === lastKeys.length && keys.every((key, index) => key === lastKeys[index]))
    return lastSorted;
  const sorted = keys.toSorted().map((key) => [key, spellText(key)] as const);
  if (keys.length <= MAX_REMEMBERED_KEYS) [lastKeys, lastSorted] = [keys, sorted];
  return sorted;
}

function spellList<Member>(
  type: string,
  members: readonly Member[],
  spellMember: (member: Member) => string,
): string {
  let text = type;
  for (const member of members) text = shortened(text + spellMember(member));
  return `${text}]`;
}

const shortened = (text: string): string => (text.length > MAX_TEXT ? `#${digest(text)}` : text);

function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}
