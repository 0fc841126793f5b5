import type { RunError, WaitstateError } from '../../contract/errors.js';
import type { RunEvent, RunEventType } from '../../contract/events.js';
import { isFinished, type RunStatus } from '../../contract/statuses.js';
import { clip } from '../../rules/thrown.js';
import { young } from '../../rules/young.js';
import type { Decoder } from '../../state/codecs.js';
import { copyOut } from '../../state/copy.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Scheduler } from '../scheduler.js';
import { harmless } from '../warnings.js';
import type { Commits } from './commits.js';
import type { Run } from './run.js';

type Listener = (event: never) => unknown;

interface EventDetails {
  /** When it is not the one that the run is at. */
  readonly step?: string;
  readonly call?: string;
  readonly signal?: string;
  readonly gateId?: string | undefined;
  readonly attempt?: number;
  readonly error?: RunError | undefined;
}

const MAX_TIMELINE_MESSAGE_LENGTH = 500;
// Only the recovery of a large store does more as it opens.
const MAX_HELD_EVENTS = 100_000;

/** What happens to a run goes into its timeline and, once that is on disk, to listeners. */
export class Events {
  readonly #listeners = new Map<RunEventType | 'error', readonly Listener[]>();
  /** What happens as the engine opens, such as a `crash_loop`, waits here until listeners can have been added. */
  #held: RunEvent[] | undefined = [];

  constructor(
    private readonly store: Store,
    private readonly commits: Commits,
    private readonly environment: Environment,
    private readonly scheduler: Scheduler,
    private readonly decoder: Decoder,
  ) {}

  on(type: RunEventType | 'error', listener: Listener): () => void {
    const others = (): readonly Listener[] => this.#listeners.get(type) ?? [];
    // A wrapper of its own, so that one function can be added twice and removed once.
    const entry = harmless(listener, `A listener for "${type}"`, this.environment);
    this.#listeners.set(type, [...others(), entry]);
    return () =>
      void this.#listeners.set(
        type,
        others().filter((other) => other !== entry),
      );
  }

  record(run: Run, type: RunEventType, details?: EventDetails): void {
    const { store, commits } = this;
    const step = details?.step ?? run.record.step;
    const at = this.scheduler.now;
    const error = details?.error;
    const brief = error && { code: error.code, message: clip(error.message, MAX_TIMELINE_MESSAGE_LENGTH) };
    store.timelines.append(
      run.record,
      type,
      at,
      step,
      details?.attempt,
      brief,
      details?.signal,
      details?.call,
    );
    commits.markDirty(run);
    if (this.#held ? this.#held.length < MAX_HELD_EVENTS : this.#listeners.get(type)?.length)
      this.#announce(run, type, at, details);
  }

  #announce(run: Run, type: RunEventType, at: number, details: EventDetails | undefined): void {
    const { store, commits } = this;
    const { id, workflow } = run.record;
    const { step = run.record.step, error } = details ?? {};
    const event = young<RunEvent>({ type, id, workflow, at: new Date(at) });
    if (step !== undefined) event.step = step;
    if (details?.call !== undefined) event.call = details.call;
    if (details?.gateId !== undefined) event.gateId = details.gateId;
    if (details?.attempt !== undefined) event.attempt = details.attempt;
    if (details?.signal !== undefined) event.signal = details.signal;
    if (run.record.undoErrors > 0) event.failedUndos = run.record.undoErrors;
    if (run.record.signalsBuffered > 0 && isFinished(type as RunStatus))
      event.unconsumedSignals = store.mailboxes.countsOf(run.record);
    if (error) event.error = copyOut(error, this.decoder);
    // As for a caller of `result`.
    if (this.#held === undefined && isFinished(type as RunStatus)) commits.hurry();
    commits.afterSave(() => (this.#held ? this.#held.push(event) : this.#emit(type, event)));
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.#emit(event.type, event);
  }

  /** False when nobody is listening. */
  reportFailure(error: WaitstateError): boolean {
    this.#emit('error', error);
    return Boolean(this.#listeners.get('error')?.length);
  }

  #emit(type: RunEventType | 'error', event: RunEvent | WaitstateError): void {
    for (const listener of this.#listeners.get(type) ?? []) listener(event as never);
  }
}
