import { inspect } from 'node:util';

const MAX_QUOTED_LENGTH = 300;
// Calls name their place before they know that they will fail, and most names need no escapes.
const NEEDS_ESCAPES = /[^ !#-[\]-~]/;

/** Shows text in a message: quoted, on one line, with terminal control characters escaped. */
export function quote(text: string): string {
  const shown = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}…` : text;
  return NEEDS_ESCAPES.test(shown) ? escapeControls(JSON.stringify(shown)) : `"${shown}"`;
}

export function escapeControls(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Shows any value briefly in a message. Never throws. */
export function show(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  try {
    const options = { depth: 1, maxArrayLength: 5, maxStringLength: 60, customInspect: false };
    return escapeControls(inspect(value, { ...options, breakLength: Infinity }).slice(0, MAX_QUOTED_LENGTH));
  } catch {
    return `an unreadable ${typeof value}`;
  }
}
