import { isMet, type Tally } from '../../../machines/tally.js';
import type { SignalStep, WaitStep } from '../../definition/definition.js';
import { originalName } from '../../rules/identity.js';
import { afterMerging, afterWriting, replacedBy } from '../../rules/timeouts.js';
import { adoptObject } from '../../rules/values.js';
import type { Codecs } from '../../state/codecs.js';
import { adopt, type Layer, overlay } from '../../state/layers.js';
import { NO_LIMITS, type ValueLimits } from '../../state/measure.js';
import { type View, viewOf } from '../../state/views.js';
import type { History } from '../../store/history.js';
import type { Chunk, States } from '../../store/states.js';
import { tickOf, visitWith } from '../../store/visit.js';
import type { Run, Visit } from './run.js';

// A record is rewritten at every change, so more state than this moves to rows of its own.
const MAX_RECENT_BYTES = 1024;

/** The states of the runs in memory. */
export class RunStates {
  constructor(
    private readonly stored: States,
    private readonly history: History,
    private readonly codecs: Codecs,
  ) {}

  of(run: Run): Layer {
    if (run.state) return run.state;
    const { record } = run;
    run.chunks ??= this.stored.chunksOf(record.id, record);
    run.state = this.stored.of(record, this.stored.ownOf(record, record, run.chunks));
    run.sharedBytes = this.stored.sharedBytesOf(record);
    return run.state;
  }

  /** For a selector. Nothing is read or copied until it is called. */
  viewOf(run: Run): View {
    return () => viewOf(this.of(run), this.codecs);
  }

  /** The state as a patch would leave it. Throws a `StepFailure` if that is too large. */
  with(run: Run, patch: Layer, limits: ValueLimits): Layer {
    const state = overlay(this.of(run), patch);
    if (state.sizeBytes <= limits.maxStateBytes) return state;
    return adoptObject(`the step's result`, state.values, { ...limits, maxDepth: Infinity });
  }

  /** The layer is part of the run's state. If it needs a codec that is not here, that blocks the run. */
  noteCodecs(run: Run, { codecs }: Layer): void {
    if (codecs === undefined) return;
    const { record } = run;
    record.codecs = [...new Set([...(record.codecs?.split('\0') ?? []), ...codecs])].sort().join('\0');
    if (![...codecs].every((name) => this.codecs.has(name))) run.revision = undefined;
  }

  /** These become all of the run's own keys. */
  replace(run: Run, own: Layer): void {
    this.stored.clear(run.record);
    run.chunks = undefined;
    run.state = undefined;
    this.#merge(run, own, this.with(run, own, NO_LIMITS));
  }

  /** Changes nothing if it throws. */
  apply(run: Run, patch: Layer, limits: ValueLimits): void {
    const { record, program } = run;
    const state = this.with(run, patch, limits);
    const visit = this.history.current(record);
    if (visit && patch.sizeBytes > 0) {
      const own =
        record.inherited === undefined ? this.of(run) : this.stored.ownOf(record, record, run.chunks);
      const replaced = this.history.values.note(
        record,
        own.values,
        patch.values,
        program?.definition.keepsHistory ?? true,
      );
      this.history.amend(record, visitWith(visit, 5, replaced));
    }
    if (record.merged)
      record.merged = afterWriting(record.merged, visit ? tickOf(record, visit) : 0, patch.values);
    this.#merge(run, patch, state);
  }

  /** For a wait that is over. If it merges into the top level, a timeout takes back what its earlier passes merged. */
  applyResult({ run, program: { limits }, step }: Visit<SignalStep | WaitStep>, patch: Layer): void {
    const { record } = run;
    if (step.resultKey !== undefined || step.onTimeout !== 'continue') {
      this.apply(run, patch, limits);
      return;
    }
    const name = originalName(record.aliases, step.name);
    const earlier = isMet(record.context.tally as Tally)
      ? {}
      : replacedBy(record.merged, name, record.context.pass);
    const written = adopt({ ...earlier, ...patch.values }, NO_LIMITS);
    const merged = afterMerging(record.merged, name, record.context.pass, this.of(run).values, patch);
    this.apply(run, written, limits);
    if (merged.size > 0) record.merged = merged;
  }

  #merge(run: Run, patch: Layer, state: Layer): void {
    const { record } = run;
    const isAllRecent = this.of(run) === record.recent;
    run.state = state;
    this.noteCodecs(run, patch);
    record.recent = isAllRecent ? run.state : overlay(record.recent, patch);
    const mustForget = run.program?.definition.keepsHistory === false && hidesAny(patch, run.chunks);
    if (record.recent.sizeBytes <= MAX_RECENT_BYTES && !mustForget) return;

    // Sizes only add up, even where keys were overwritten, so it may be small after all.
    if (patch.sizeBytes <= MAX_RECENT_BYTES) record.recent = adopt(record.recent.values, NO_LIMITS);
    if (record.recent.sizeBytes > MAX_RECENT_BYTES || mustForget)
      run.chunks = this.stored.fold(record, run.chunks ?? []);
    run.state = undefined;
    this.of(run);
  }
}

/** Whether a value that the patch overwrites would stay in its chunk. */
function hidesAny({ values }: Layer, chunks: readonly Chunk[] = []): boolean {
  return chunks.some((chunk) => Object.keys(values).some((key) => Object.hasOwn(chunk.values, key)));
}
