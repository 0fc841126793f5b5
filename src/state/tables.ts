// A table is an object keyed by ids, such as a wait's results. Built like any other, each would get a hidden class of its own.

type Table = Record<string, unknown>;

const DIGIT = /\d/;

/** A guess, on which nothing but speed depends. */
export const looksLikeId = (key: string | undefined): boolean => key !== undefined && DIGIT.test(key);

export function isTable(value: unknown): value is Table {
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    return false;
  for (const key in value) return looksLikeId(key);
  return false;
}

/** Give it to `closeTable` once it has its keys. */
export const openTable = (): Table => Object.create(null);

export const closeTable = (table: Readonly<Table>): Table => Object.setPrototypeOf(table, Object.prototype);
