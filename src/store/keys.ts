const ZEROS = Array.from({ length: 14 }, (_, digits) => '0'.repeat(14 - digits));

/** Fixed width, so that keys sort as their numbers do. */
export function sortable(number: number): string {
  const digits = number.toString(16);
  return (ZEROS[digits.length] ?? '') + digits;
}

/** The first key past all those that start with the prefix, which must end in an ASCII character. */
export function successor(prefix: string): string {
  return prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1);
}

const BEYOND_SURROGATES = /[\ud800-\uffff]/;

/** Text that JavaScript sorts as LMDB sorts the key. The two differ on where surrogates go. */
export function orderOf(key: string): string {
  if (!BEYOND_SURROGATES.test(key)) return key;
  return key.replace(new RegExp(BEYOND_SURROGATES, 'g'), (unit) => {
    const code = unit.charCodeAt(0);
    return String.fromCharCode(code < 0xe000 ? code + 0x2000 : code - 0x800);
  });
}
