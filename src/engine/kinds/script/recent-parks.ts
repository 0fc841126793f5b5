import { ROOM, type Work } from '../../../rules/work.js';
import type { CatchUp } from '../../runs/catch-up.js';
import type { Run } from '../../runs/run.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';

const RECENT_MS = 60_000;

interface Parts extends ScriptParts {
  readonly catchUp: CatchUp;
}

/**
 * A script parks when all of its open calls are waits, though a branch may be busy with a timer or I/O that leads to
 * another call. That branch dies with the process. So the next engine replays the scripts that had only just parked.
 */
export class RecentParks {
  /** Oldest first, by the clock that never jumps. */
  readonly #parkedAt = new Map<string, number>();
  #hasAlarm = false;

  constructor(private readonly parts: Parts) {}

  add({ record: { id } }: Run): void {
    const { store, environment } = this.parts;
    store.parked.put(id, null);
    this.#parkedAt.delete(id);
    this.#parkedAt.set(id, environment.elapsed());
    this.#setAlarm(RECENT_MS);
  }

  *restore(): Work {
    const { store, scheduler, catchUp, runs } = this.parts;
    for (const id of store.parked.keys()) {
      if (scheduler.phase !== 'open') return;
      const run = yield* catchUp.loadSound(id);
      if (run?.record.kind !== 'script' || run.record.finishOrder > 0) store.forgetParked(id);
      else {
        this.add(run);
        if (!run.resident) runs.damaged.unlessMet(() => new Ledger(this.parts, run).review());
      }
      yield ROOM;
    }
  }

  #setAlarm(delayMs: number): void {
    if (this.#hasAlarm) return;
    this.#hasAlarm = true;
    this.parts.scheduler.alarms.after(delayMs, () => this.#forgetOld());
  }

  *#forgetOld(): Work {
    const { store, environment } = this.parts;
    for (const [id, parkedAt] of this.#parkedAt) {
      const leftMs = parkedAt + RECENT_MS - environment.elapsed();
      if (leftMs > 0) {
        this.#hasAlarm = false;
        // Many to an alarm, and so to a commit.
        return this.#setAlarm(Math.max(leftMs, 1000));
      }
      this.#parkedAt.delete(id);
      yield store.forgetParked(id);
    }
    this.#hasAlarm = false;
  }
}
