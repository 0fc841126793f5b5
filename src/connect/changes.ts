import type { Database } from '../store/database.js';
import { Journal } from '../store/journal.js';
import { topicsBetween } from '../store/news.js';
import { storedHead } from '../store/store.js';
import { topicsOfEntry } from '../store/topics.js';

/** The topic of every commit. No hash is negative. */
export const ANY_CHANGE = -1;

/** Learns what the owner's commits are about. It applies none of them, and decodes no record. */
export class Changes {
  #journal: Journal | undefined;
  /** A snapshot does not list a run that came and went since the one before, though a reader may have seen it. */
  #journaled = new Set<number>();

  constructor(
    private readonly database: Database,
    private readonly directory: string,
  ) {}

  /** The topics of the commits since the last call, and perhaps others. */
  take(): Iterable<number> | 'unknown' {
    const { journal: first } = storedHead(this.database);
    const known = this.#journal;
    if (known?.first === first) return this.#read(known);
    const saved = known && topicsBetween(this.directory, known.first, first);
    const journaled = this.#journaled;
    this.#journaled = new Set();
    this.#journal = new Journal(this.database, first);
    const since = this.#read(this.#journal);
    return saved ? [ANY_CHANGE, ...saved, ...journaled, ...since] : 'unknown';
  }

  #read(journal: Journal): Set<number> {
    const topics = new Set<number>();
    for (const [, , , rows] of journal.read()) {
      topics.add(ANY_CHANGE);
      for (const topic of topicsOfEntry(rows)) {
        topics.add(topic);
        this.#journaled.add(topic);
      }
    }
    return topics;
  }
}
