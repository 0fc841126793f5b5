import { quote } from '../contract/text.js';
import { mistake } from './mistake.js';

/** Each pair is `key=value`. `field` names them in a refusal. */
export function parseTags(pairs: readonly string[], field: string): Record<string, string> {
  const tags = new Map<string, string>();
  for (const pair of pairs) {
    const split = pair.indexOf('=');
    if (split < 1) throw mistake(`${field} must be key=value, but got ${quote(pair)}.`);
    const key = pair.slice(0, split);
    if (tags.has(key)) throw mistake(`${field} gives ${quote(key)} twice. A run has one value for each key.`);
    tags.set(key, pair.slice(split + 1));
  }
  return Object.fromEntries(tags);
}
