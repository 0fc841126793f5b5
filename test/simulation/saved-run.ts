import assert from 'node:assert/strict';

import type { CallOutcome } from '../../src/rules/script/calls.js';

import type { Store } from '../../src/store/store.js';

import { courseOf, type Stop } from './course.js';
import type { WorkflowSpec } from './scenario.js';
import { ShownRun } from './shown-run.js';

/** A stop that a run has come to, with the times of its last try there. */
export interface Stay extends Stop {
  readonly enteredAt: number;
  readonly parkedAt: number | undefined;
  /** When it completed the step, or else its last event. */
  readonly leftAt: number;
  /** The calls of its script that have succeeded, in order, each with how many retries came before. */
  readonly calls: readonly (readonly [name: string, retries: number])[];
}

/** A run as one commit left it. Throws if its timeline strays from its workflow's course. */
export class SavedRun extends ShownRun {
  /** Which dispatch or start it came from. Unlike an id, it is never used again. */
  readonly path: string;

  readonly completed: Stay[] = [];
  /** Where it is, or stopped. Undefined once it has completed. */
  readonly current: Stay | undefined;
  /** The numbers in the signals that it has yet to consume, by name, oldest first. */
  readonly mail: Record<string, number[]> = {};
  /** By place, the outcomes of its scripts' calls, and those that earlier commits had. */
  readonly outcomes: Map<number, CallOutcome>;

  constructor(
    store: Store,
    id: string,
    readonly spec: WorkflowSpec,
    earlier: SavedRun | undefined,
  ) {
    super(store, id);
    const { record } = this;
    this.path = this.state.path;

    for (const { name, number } of store.mailboxes.of(record))
      this.mail[name] = [...(this.mail[name] ?? []), store.mailboxes.dataOf(record, number) as number];
    const counts = Object.entries(this.mail).map(([name, numbers]) => [name, numbers.length]);
    assert.deepEqual(
      { ...this.unconsumedSignals },
      Object.fromEntries(counts),
      `run ${id} shows other signals than it holds`,
    );
    this.outcomes = new Map(earlier?.path === this.path ? earlier.outcomes : []);
    for (let place = 0; place < (record.script?.places ?? 0); place++) {
      const outcome = store.calls.outcomes.get(record.id, place);
      if (outcome) this.outcomes.set(place, outcome);
    }
    // A wait has its place before it has an outcome.
    this.outcomes = new Map([...this.outcomes].sort(([a], [b]) => a - b));
    this.current = this.#walk(courseOf(spec.steps));
  }

  /** True from the moment that a cancel takes effect. */
  get isCancelled(): boolean {
    return this.status === 'cancelled' || this.record.kind === 'cancelling';
  }

  get isUndoing(): boolean {
    return this.record.kind === 'cancelling' || this.record.kind === 'failing';
  }

  #walk(ahead: Stop[]): Stay | undefined {
    // Only a step that some deploy lacks may be skipped.
    const mayPass = ({ step, isSilent }: Stop) => isSilent || step.absentFrom !== undefined;
    const reach = (isIt: (stop: Stop) => boolean): Stop => {
      while (ahead.length > 0 && !isIt(ahead[0]) && mayPass(ahead[0])) ahead.shift();
      assert.ok(ahead.length > 0 && isIt(ahead[0]), `run ${this.id} skipped or repeated a step`);
      return ahead.shift() as Stop;
    };

    let times = { enteredAt: 0, parkedAt: undefined as number | undefined, leftAt: 0 };
    let calls: [string, number][] = [];
    let retries = 0;
    for (const [type, at, name, , , , call] of this.timeline) {
      times.leftAt = at;
      if (type === 'retried') retries++;
      if (type === 'stepCompleted' && call !== undefined) {
        calls.push([call, retries]);
        continue;
      }
      if (type === 'waiting') times.parkedAt = at;
      if (type === 'stepCompleted') {
        const stop = reach(({ step, isSilent }) => step.name === name && !isSilent);
        this.completed.push({ ...stop, ...times, calls });
        calls = [];
      }
      if (type === 'started' || type === 'stepCompleted' || type === 'retried')
        times = { enteredAt: at, parkedAt: undefined, leftAt: at };
    }
    if (this.status !== 'completed')
      return { ...reach(({ step }) => step.name === this.step), ...times, calls };
    assert.ok(ahead.every(mayPass), `run ${this.id} completed before its last step`);
    return undefined;
  }
}
