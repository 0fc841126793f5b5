// In the page's filter, each tag is a line. One that `key=value` would garble is a JSON pair instead.

const PAIR = /^\["(?:[^"\\]|\\.)*","(?:[^"\\]|\\.)*"\]$/;

export function tagLineOf(key: string, value: string): string {
  const plain = `${key}=${value}`;
  return key.includes('=') || plain.includes('\n') || PAIR.test(plain) ? JSON.stringify([key, value]) : plain;
}

export function pairIn(line: string): [key: string, value: string] | undefined {
  try {
    return PAIR.test(line) ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}
