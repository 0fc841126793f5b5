import type { Position } from '../../../machines/position.js';
import type { Setback } from '../../rules/attempts.js';
import type { Task } from '../../rules/handlers.js';
import type { RunTrace } from '../../rules/trace.js';
import type { Run } from './run.js';

/** How an inspector, a tracer or a test follows an engine. It hears of things before they are on disk, and must not throw. */
export interface Tap {
  /** Called in the context of whoever dispatches. What it gives is the new run's `trace`. */
  dispatching?(): RunTrace | undefined;
  started?(run: Run): void;
  /** The record still holds the position that the run is leaving. */
  moving?(run: Run, to: Position): void;
  /** The task's handler is about to be called. */
  watch?(run: Run, task: Task): TaskWatcher;
  /** The run has left memory. */
  released?(run: Run): void;
  /** Only a test can report a crash. */
  stopped?(hasCrashed: boolean): void;
}

export interface TaskWatcher {
  /** Must call the handler, and give what it returns or throws. */
  around(handler: () => unknown): unknown;
  ended(how: { readonly setback?: Setback; readonly stopReason?: string }): void;
}

export class Taps {
  /** Empty unless the engine is inspected, traced or under test. Replaced, not changed, because it may be in use. */
  all: readonly Tap[] = [];

  /** Gives a function that removes it. */
  add(tap: Tap): () => void {
    this.all = [...this.all, tap];
    return () => {
      this.all = this.all.filter((other) => other !== tap);
    };
  }
}
