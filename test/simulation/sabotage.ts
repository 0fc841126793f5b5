// Bugs that can be planted in any kind of scenario.
import { Disk } from './disk.js';
import type { Sabotage } from './host.js';

export const EVERYTHING = { from: '\0', to: '\u{10ffff}', reverse: false, limit: Infinity };

export const only = (writes, isKept) => new Map([...writes].filter(([key, value]) => isKept(key, value)));

export const neverWriting = (prefix: string): Sabotage => ({
  database: (inner) => ({
    ...inner,
    commit: (writes) => inner.commit(only(writes, (key) => !key.startsWith(prefix))),
  }),
});

/** A write-back cache: the engine reads what it wrote, and the disk follows later. */
export const acknowledgingEarly: Sabotage = {
  database(inner) {
    const cache = new Disk();
    cache.apply(new Map(inner.scan(EVERYTHING).map(({ key, value }) => [key, value])));
    let behind = Promise.resolve();
    return cache.open(async (writes) => {
      cache.apply(writes);
      behind = behind.then(() => inner.commit(writes));
    });
  },
};

/** After a restart, the engine does not see the rows of that table that it wrote before. */
export const forgetting = (prefix: string): Sabotage => ({
  database(inner) {
    const old = new Set(inner.scan(EVERYTHING).flatMap(({ key }) => (key.startsWith(prefix) ? key : [])));
    return {
      ...inner,
      get: (key) => (old.has(key) ? undefined : inner.get(key)),
      scan: (range) => inner.scan(range).filter(({ key }) => !old.has(key)),
    };
  },
});

export const unaudited = (sabotage: Sabotage): Sabotage => ({ ...sabotage, skipsAudit: true });
