import { quote } from '../contract/text.js';
import { mistake } from './mistake.js';

type Pair = readonly [key: string, value: string];

/** Each is `key=value`, or is split already. `field` names them in a refusal. */
export function parseTags(pairs: readonly (string | Pair)[], field: string): Record<string, string> {
  const tags = new Map<string, string>();
  for (const pair of pairs) {
    const [key, value] = typeof pair === 'string' ? split(pair, field) : pair;
    if (tags.has(key)) throw mistake(`${field} gives ${quote(key)} twice. A run has one value for each key.`);
    tags.set(key, value);
  }
  return Object.fromEntries(tags);
}

function split(text: string, field: string): Pair {
  const at = text.indexOf('=');
  if (at < 1) throw mistake(`${field} must be key=value, but got ${quote(text)}.`);
  return [text.slice(0, at), text.slice(at + 1)];
}
