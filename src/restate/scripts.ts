// What it takes to run a script in turns. No worker keeps one in memory, so each turn replays it.
import { LiveScript } from '../engine/kinds/script/live-script.js';
import type { Run } from '../engine/runs/run.js';
import { StepFailure } from '../rules/failure.js';
import type { HandlerCode } from '../rules/handlers.js';
import type { Ledger } from './ledger.js';

/** How long a turn waits for a script that awaits something other than its calls. */
const SCRIPT_PATIENCE_MS = 5000;
const MAX_LOST_CALLS = 3;

/** A handler that only a replay of its script gives. */
export interface CallCode extends HandlerCode<unknown> {
  /** The refusal of a `run` call that the handler has made. */
  nested(): string | undefined;
  /** Aborts `run.signal`. */
  abortScript(): void;
}

export function hasScripts(run: Run | undefined): boolean {
  return run !== undefined && (run.record.kind === 'script' || run.record.script !== undefined);
}

export function liveScriptOf(run: Run | undefined): LiveScript | undefined {
  return run?.resident instanceof LiveScript ? run.resident : undefined;
}

/** It awaits none of its calls, so no message would ever move it. */
export function isAdrift({ run, replay }: LiveScript): boolean {
  if (run.record.context.isPaused) return false;
  for (const { promise } of replay.unsaved.values()) if (promise.isAwaited) return false;
  return true;
}

/** Begins afresh whenever the script gets further. */
export class Patience {
  #progress = -1;
  #endsAt = 0;

  isOver({ replay }: LiveScript): boolean {
    if (replay.sizeBytes !== this.#progress) this.#endsAt = performance.now() + SCRIPT_PATIENCE_MS;
    this.#progress = replay.sizeBytes;
    return performance.now() >= this.#endsAt;
  }
}

/** A deploy may rename a call once. One that is renamed by every replay would be sent for ever, and never run. */
export function lostCallFailure(ledger: Ledger): StepFailure | undefined {
  ledger.lostCalls = (ledger.lostCalls ?? 0) + 1;
  if (ledger.lostCalls < MAX_LOST_CALLS) return undefined;
  ledger.lostCalls = undefined;
  const problem = `the script named its next call differently in ${MAX_LOST_CALLS} replays in a row, so no worker can run it`;
  return new StepFailure(
    'invalid_argument',
    `${problem}. Take clocks, counters and randomness out of the names of calls.`,
  );
}

export function adriftTooLong(): StepFailure {
  const problem = `the script awaited something other than its calls for ${SCRIPT_PATIENCE_MS / 1000} s`;
  return new StepFailure(
    'unsupported',
    `${problem}, which is not supported on Restate. Move that into run.step().`,
  );
}
