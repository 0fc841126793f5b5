// What MessagePack's library would change is not ordinary, and has to be escaped.

const BOM = 0xfeff;

/** UTF-8 has no lone surrogates, and without its addon msgpackr drops a leading BOM. */
export const isOrdinaryText = (text: string): boolean => text.charCodeAt(0) !== BOM && text.isWellFormed();

/** A `Packr` keeps `__keys__` among the keys that it has seen, so one such object would corrupt all later rows. */
export const isOrdinaryKey = (key: string): boolean =>
  key !== '__keys__' && key !== '__proto__' && isOrdinaryText(key);

export const isNegativeZero = (value: unknown): boolean => value === 0 && 1 / value < 0;
