import { RUN_EVENT_TYPES, type RunEventType } from '../contract/events.js';
import { youngList } from '../rules/young.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';

export interface TimelineError {
  readonly code: string;
  readonly message: string;
  /** The dependent that this run's rerun has left out. */
  readonly id?: string;
}

type Details = [step?: string, attempt?: number, error?: TimelineError, signal?: string, call?: string];

/** A refusal is no event: nothing happened to the run, and no listener hears of it. */
type EntryType = RunEventType | 'refused';

export type TimelineEntry<Type = RunEventType> = readonly [type: Type, at: number, ...details: Details];

/** As formats 1 and 2 have it, whose pages stay as they are. */
export type NestedEntry = readonly [typeIndex: number, sinceCreationMs: number, ...details: Details];

/** Entries end to end, each as its type's index, the time since the run's creation, a step, and a call or all other details. */
export type StoredEntries = unknown[];

/** The fields of a run's record that hold its timeline. */
export interface WithTimeline {
  readonly id: string;
  readonly createdAt: number;
  /** The newest entries. Older ones are in `timelinePages` parts. */
  timeline: StoredEntries;
  timelinePages: number;
}

const TYPE_INDEXES = new Map<EntryType, number>(RUN_EVENT_TYPES.map((type, index) => [type, index])).set(
  'refused',
  -1,
);

export const ENTRY_FIELDS = 4;
const [STEP, DETAILS] = [2, 3];
const KEPT_ENTRIES = 1000;
const PAGE_ENTRIES = 20;
const KEPT_PAGES = KEPT_ENTRIES / PAGE_ENTRIES;

/** Each run's last 1,000 events: a few in its record, the rest in a ring of pages. */
export class Timelines {
  readonly #pages: Part<StoredEntries>;

  constructor(rows: Rows) {
    this.#pages = new Part(rows, 'timeline');
  }

  append(
    run: WithTimeline,
    type: EntryType,
    at: number,
    step?: string,
    attempt?: number,
    error?: TimelineError,
    signal?: string,
    call?: string,
  ): void {
    const index = TYPE_INDEXES.get(type) as number;
    const since = at - run.createdAt;
    const details = error || signal ? [attempt, error, signal, call] : call;
    // An empty one is shared.
    if (run.timeline.length === 0) run.timeline = youngList<StoredEntries>(index, since, step, details);
    else
      run.timeline.push(
        index,
        since,
        shortened(run.timeline, STEP, step),
        shortened(run.timeline, DETAILS, details),
      );
    if (run.timeline.length < PAGE_ENTRIES * ENTRY_FIELDS) return;
    this.#pages.put(run.id, run.timeline, run.timelinePages++ % KEPT_PAGES);
    run.timeline = [];
  }

  read(run: WithTimeline): TimelineEntry[] {
    return this.readAll(run).filter((entry): entry is TimelineEntry => entry[0] !== 'refused');
  }

  readAll(run: WithTimeline): TimelineEntry<EntryType>[] {
    const older = keptPages(run).map((page) => this.#pages.require(run.id, page % KEPT_PAGES));
    return [...older, run.timeline]
      .flatMap(nested)
      .slice(-KEPT_ENTRIES)
      .map(([index, since, ...details]) => [
        RUN_EVENT_TYPES[index] ?? 'refused',
        run.createdAt + since,
        ...details,
      ]);
  }

  delete(run: WithTimeline): void {
    for (const page of keptPages(run)) this.#pages.delete(run.id, page % KEPT_PAGES);
  }
}

export function flattened(entries: readonly NestedEntry[]): StoredEntries {
  return entries.flatMap(([index, since, step, ...details]) => [index, since, step, details]);
}

/** For a text that the last entry has too, the place where it is spelt out. */
function shortened(entries: StoredEntries, field: number, value: unknown): unknown {
  const last = entries.length - ENTRY_FIELDS + field;
  const place = typeof entries[last] === 'number' ? entries[last] : last;
  return typeof value === 'string' && value === entries[place] ? place : value;
}

function nested(entries: StoredEntries): NestedEntry[] {
  if (Array.isArray(entries[0])) return entries as NestedEntry[];
  const spelt = entries.map((value, place) =>
    typeof value === 'number' && place % ENTRY_FIELDS >= STEP ? entries[value] : value,
  );
  return Array.from({ length: entries.length / ENTRY_FIELDS }, (_, number) => {
    const [index, since, step, details = []] = spelt.slice(
      number * ENTRY_FIELDS,
      (number + 1) * ENTRY_FIELDS,
    );
    const others =
      typeof details === 'string' ? [undefined, undefined, undefined, details] : (details as unknown[]);
    return [index, since, step, ...others] as unknown as NestedEntry;
  });
}

function keptPages({ timelinePages }: WithTimeline): number[] {
  const length = Math.min(timelinePages, KEPT_PAGES);
  return Array.from({ length }, (_, offset) => timelinePages - length + offset);
}
