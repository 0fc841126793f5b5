import type { ErrorFields } from '../contract/errors.js';
import { isPlainObject } from '../state/state.js';

const MAX_FIELDS = 32;
const MAX_ENTRIES = 20;
const MAX_TEXT_LENGTH = 1000;
const MAX_TOTAL_LENGTH = 8000;
const MAX_NESTING = 2;
const DESCRIBED = ['name', 'message', 'stack', 'cause'];
const SECRET =
  /^__proto__$|request(?![_-]?id)|header|authori[sz]ation|cookie|secret|password|credential|token$|api[_-]?key/iu;

/** The plain values among a thrown object's own fields. Other objects stay out, since they carry secrets. */
export function fieldsOf(thrown: unknown, omitted: readonly string[]): ErrorFields | undefined {
  try {
    // Its keys are only positions, and there may be millions.
    if (Symbol.iterator in (thrown as object)) return undefined;
    const fields = new Collector().fieldsOf(thrown as object, ['errors'], 0);
    for (const key of omitted) delete fields[key];
    return Object.keys(fields).length > 0 ? fields : undefined;
  } catch {
    return undefined;
  }
}

class Collector {
  #lengthLeft = MAX_TOTAL_LENGTH;

  /** `hidden` are own fields to keep, though they may not be enumerable. */
  fieldsOf(owner: object, hidden: readonly string[], nesting: number): ErrorFields {
    const fields: ErrorFields = {};
    const keys = new Set([...Object.keys(owner).filter((key) => !DESCRIBED.includes(key)), ...hidden]);
    for (const key of [...keys].slice(0, MAX_FIELDS)) {
      if (SECRET.test(key) || key.length > MAX_TEXT_LENGTH) continue;
      // A getter is never called.
      const value: unknown = Object.getOwnPropertyDescriptor(owner, key)?.value;
      const kept = Array.isArray(value) ? this.#list(value, key === 'errors', nesting) : this.#scalar(value);
      if (kept === undefined) continue;
      this.#lengthLeft -= key.length;
      fields[key] = kept;
    }
    return fields;
  }

  #list(values: readonly unknown[], holdsErrors: boolean, nesting: number): unknown[] | undefined {
    const entries = Array.from(values.slice(0, MAX_ENTRIES), (entry) =>
      holdsErrors && nesting < MAX_NESTING && this.#lengthLeft > 0 && looksLikeError(entry)
        ? this.fieldsOf(entry, ['name', 'message', 'errors'], nesting + 1)
        : this.#scalar(entry),
    ).filter((entry) => entry !== undefined);
    return entries.length > 0 || values.length === 0 ? entries : undefined;
  }

  #scalar(value: unknown): unknown {
    if (this.#lengthLeft <= 0) return undefined;
    this.#lengthLeft -= typeof value === 'string' ? Math.min(value.length, MAX_TEXT_LENGTH) : 8;
    if (typeof value === 'string') return cut(value, MAX_TEXT_LENGTH);
    return value === null || typeof value === 'number' || typeof value === 'boolean' ? value : undefined;
  }
}

/** Never between the halves of a surrogate pair. */
export function cut(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const splitsPair = (text.codePointAt(maxLength - 1) as number) > 0xffff;
  return `${text.slice(0, splitsPair ? maxLength - 1 : maxLength)}…`;
}

function looksLikeError(value: unknown): value is object {
  return isPlainObject(value) || typeof (value as Error | null | undefined)?.message === 'string';
}
