const inMemory = new Map<string, string>();

// A browser may deny storage, and then throws at the very mention of it.

export function recall(key: string): string | undefined {
  try {
    return localStorage.getItem(key) ?? inMemory.get(key);
  } catch {
    return inMemory.get(key);
  }
}

export function remember(key: string, value: string): void {
  inMemory.set(key, value);
  try {
    localStorage.setItem(key, value);
  } catch {}
}
