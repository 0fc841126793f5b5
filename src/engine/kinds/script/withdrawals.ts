import type { Run } from '../../runs/run.js';
import { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';

interface Wait {
  readonly id: string;
  readonly nonce: string;
  readonly key: string;
  /** Of its row. The same call has another after a retry. */
  readonly number: number;
}

/** Listens to the `signal` options of open waits. It holds on to no run or script, which may leave memory meanwhile. */
export class Withdrawals {
  /** How many signals have been aborted. Their waits are withdrawn a job later. */
  abortCount = 0;
  readonly #waits = new WeakMap<
    AbortSignal,
    { readonly all: Map<string, Wait>; readonly listener: () => void }
  >();

  constructor(private readonly parts: ScriptParts) {}

  /** Gives a function that stops listening. A replay may listen for the same wait again. */
  listen(signal: AbortSignal, { record: { id, nonce } }: Run, key: string, number: number): () => void {
    const { all, listener } = this.#waits.get(signal) ?? this.#add(signal);
    const name = `${nonce} ${number}`;
    all.set(name, { id, nonce, key, number });
    signal.addEventListener('abort', listener);
    return () => {
      if (all.delete(name) && all.size === 0) signal.removeEventListener('abort', listener);
    };
  }

  #add(signal: AbortSignal): { all: Map<string, Wait>; listener: () => void } {
    const all = new Map<string, Wait>();
    const listener = (): void => {
      this.abortCount++;
      for (const wait of all.values()) this.parts.scheduler.result(() => this.#withdraw(wait));
      all.clear();
    };
    this.#waits.set(signal, { all, listener });
    return { all, listener };
  }

  #withdraw(wait: Wait): void {
    const { runs, scheduler } = this.parts;
    const run = runs.damaged.unlessMet(() => runs.load(wait.id));
    if (run?.record.nonce !== wait.nonce || run.record.kind !== 'script' || run.record.finishOrder > 0)
      return;
    if (run.isHeld) {
      run.onRelease ??= [];
      run.onRelease.push(() => scheduler.followUp(() => this.#withdraw(wait)));
      return;
    }
    const ledger = runs.damaged.unlessMet(() => new Ledger(this.parts, run));
    const call = ledger?.open.byKey(wait.key);
    if (!ledger || call?.number !== wait.number || call.decision?.as === 'withdrawn') return;
    ledger.open.withdraw(call);
    ledger.goOn({ isDue: true });
  }
}
