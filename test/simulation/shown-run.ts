import assert from 'node:assert/strict';
import type { RunDetails, RunEventType } from 'waitstate';
import { sourceOf } from '../../src/connect/reader.js';
import { drain } from '../../src/rules/work.js';
import type { RunRecord } from '../../src/store/run-record.js';
import type { Store } from '../../src/store/store.js';
import { detailsOf } from '../../src/views/status.js';
import { timelineOf } from '../../src/views/timeline.js';
import type { Untyped } from './kinds/kind.js';

export type ShownEvent = readonly [
  type: RunEventType,
  at: number,
  step?: string,
  attempt?: number,
  error?: string,
  signal?: string,
  call?: string,
];

const inMilliseconds = (value: unknown) => (value instanceof Date ? value.getTime() : value);

/** What `status` and `timeline` give of a run after one commit, with times as numbers. The laws are about this. */
export class ShownRun {
  declare readonly id: string;
  declare readonly workflow: string;
  declare readonly status: RunDetails['status'];
  declare readonly step?: string;
  declare readonly state: Record<string, Untyped>;
  declare readonly parentId?: string;
  declare readonly forkedFrom?: string;
  declare readonly tags: RunDetails['tags'];
  declare readonly error: RunDetails['error'];
  declare readonly compensationErrors: RunDetails['compensationErrors'];
  declare readonly unconsumedSignals: RunDetails['unconsumedSignals'];
  declare readonly blockedReason?: string;
  declare readonly createdAt: number;
  declare readonly updatedAt: number;
  declare readonly finishedAt?: number;
  declare readonly wakeAt?: number;
  declare readonly deadlineAt?: number;
  readonly timeline: readonly ShownEvent[];
  /** The same with each error's message as it was saved, since `timeline` rewords some once the run has been undone. */
  readonly past: readonly unknown[];
  /** Only for what no call shows: claims, places in line, the order of finishes, phases and the stack of undos. */
  readonly record: RunRecord;

  constructor(store: Store, id: string) {
    const source = sourceOf(store);
    for (const [key, value] of Object.entries(drain(detailsOf(source, id))))
      this[key] = inMilliseconds(value);
    this.timeline = timelineOf(source, id).flatMap(({ type, at, step, attempt, error, signal, call }) =>
      type === 'refused' ? [] : [[type, at.getTime(), step, attempt, error?.code, signal, call] as const],
    );
    this.record = store.runs.require(id);
    const saved = store.timelines.read(this.record);
    this.past = this.timeline.map((event, index) => [...event, saved[index][4]?.message]);
    const hasEnded = ['completed', 'failed', 'cancelled'].includes(this.status);
    assert.equal(this.isFinished, hasEnded, `run ${id} is ${this.status}, and its finishedAt disagrees`);
  }

  get isFinished(): boolean {
    return this.finishedAt !== undefined;
  }

  events(...types: string[]): ShownEvent[] {
    return this.timeline.filter(([type]) => types.includes(type));
  }

  count(...types: string[]): number {
    return this.events(...types).length;
  }
}
