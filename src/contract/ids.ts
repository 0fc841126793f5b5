declare const stateType: unique symbol;

/** The id of a run whose public state, once completed, is `State`. A plain string at run time. */
export type RunId<State> = string & { readonly [stateType]: State };

/** An id as calls accept it: an integer stands for its decimal string. */
export type IdLike = string | number | bigint;

const MAX_ID_BYTES = 255;

export const ID_FORMS = `an integer, or text of 1 to ${MAX_ID_BYTES} UTF-8 bytes without control characters`;
export const ID_HINT = `an id: ${ID_FORMS}`;

/** Undefined when the value is not a valid id. */
export function toId(value: unknown): string | undefined {
  const id = Number.isSafeInteger(value) || typeof value === 'bigint' ? String(value) : value;
  if (typeof id !== 'string' || id === '' || id.length > MAX_ID_BYTES) return undefined;
  // A lone surrogate has no UTF-8 form, so two such ids would share a key in the store.
  if (/[\p{Cc}\p{Cs}]/u.test(id)) return undefined;
  return 3 * id.length > MAX_ID_BYTES && Buffer.byteLength(id) > MAX_ID_BYTES ? undefined : id;
}
