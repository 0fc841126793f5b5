import {
  type Attributes,
  context,
  type Link,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  type SpanOptions,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Need } from '../../machines/needs.js';
import { needAt, type Position } from '../../machines/position.js';
import type { RunError } from '../contract/errors.js';
import type { Internals } from '../engine/internals.js';
import type { Run } from '../engine/runs/run.js';
import type { Tap, TaskWatcher } from '../engine/runs/taps.js';
import type { Task } from '../rules/handlers.js';
import { PARKED } from '../rules/status.js';
import type { RunTrace } from '../rules/trace.js';
import { dependencyListsOf } from '../store/awaited-runs.js';
import type { RunRecord } from '../store/run-record.js';
import { fromStored, parkedSince, toStored } from './stored.js';

// What the SDK keeps by default.
const MAX_LINKS = 128;

/** The needs that follow a wait which ended badly, with the code that its run is about to fail with. */
const BAD_ENDS: Partial<Record<Need, RunError['code']>> = {
  reportDependencies: 'wait_unsatisfiable',
  reportTimeout: 'wait_timeout',
};

/**
 * A span cannot be saved, and one left open for each parked run would fill memory. So a run's span ends when
 * it parks, and another begins when it wakes. Its record keeps the id of the first, which the rest hang under.
 */
export class SpanTap implements Tap {
  readonly #open = new Map<RunRecord, Span>();

  constructor(
    private readonly engine: Internals,
    private readonly tracer: () => Tracer,
  ) {}

  dispatching(): RunTrace | undefined {
    return safely(() => toStored(trace.getSpanContext(context.active())));
  }

  started({ record }: Run): void {
    safely(() => {
      const parent = record.parentId === undefined ? record : this.engine.runs.require(record.parentId);
      const above = this.#open.get(parent)?.spanContext() ?? fromStored(parent.trace);
      record.trace = toStored(this.#beginRun(record, above).spanContext());
    });
  }

  moving(run: Run, to: Position): void {
    const { record } = run;
    const need = needAt(to);
    if (record.trace === undefined) safely(() => this.#spanOf(run));
    safely(() => this.#reportWait(record, need));
    safely(() => {
      const parkedAs =
        need && PARKED[need] && ((need === 'awaitCalls' && record.script?.parkedAs) || PARKED[need]);
      const span = this.#spanOf(run);
      record.trace = toStored(fromStored(record.trace), parkedAs && this.engine.environment.now());
      if (parkedAs) this.#endRun(record, parkedAs);
      if (need !== undefined) return;
      if (to.phase === 'failed' && record.error) markFailed(span, record.error);
      this.#endRun(record, to.phase);
    });
  }

  watch(run: Run, task: Task): TaskWatcher {
    let span: Span | undefined;
    return {
      around: (handler) => {
        span = safely(() => this.#beginAttempt(run, task));
        return within(span, handler);
      },
      ended: ({ setback, stopReason }) => {
        safely(() => {
          if (span && stopReason) span.setAttribute('waitstate.aborted', stopReason);
          if (!span || !setback) return;
          const error = setback.failure.at(run.record.workflow, task.step);
          const { name = error.code, message, stack } = error;
          markFailed(span, error);
          span.recordException({ name, message, stack }, this.#now());
        });
        safely(() => span?.end(this.#now()));
      },
    };
  }

  released({ record }: Run): void {
    this.#endRun(record, record.status);
  }

  stopped(hasCrashed: boolean): void {
    if (!hasCrashed) for (const record of this.#open.keys()) this.#endRun(record, record.status);
  }

  /** The span of the run's present stretch of work. */
  #spanOf(run: Run): Span {
    const { record } = run;
    const span = this.#open.get(record) ?? this.#beginRun(record, fromStored(record.trace));
    // It started before tracing did, so this is its first.
    if (record.trace === undefined) {
      record.trace = toStored(span.spanContext());
      if (record.trace) this.engine.commits.markDirty(run);
    }
    return span;
  }

  #beginRun(record: RunRecord, above: SpanContext | undefined): Span {
    const span = this.#begin(`run ${record.workflow}`, record, above, {});
    this.#open.set(record, span);
    return span;
  }

  #endRun(record: RunRecord, status: string): void {
    const span = this.#open.get(record);
    this.#open.delete(record);
    safely(() => span?.setAttribute('waitstate.run.status', status));
    safely(() => span?.end(this.#now()));
  }

  #beginAttempt(run: Run, { step, role, attempt, branch, call }: Task): Span {
    const attributes: Attributes = { 'waitstate.step.name': step, 'waitstate.step.attempt': attempt };
    if (branch !== undefined) attributes['waitstate.step.branch'] = branch;
    else if (typeof role === 'number') attributes['waitstate.step.index'] = role;
    if (call !== undefined) attributes['waitstate.step.call'] = call;
    const name =
      role === 'cancel' ? 'onCancel' : `${String(role).startsWith('undo') ? 'undo' : 'step'} ${call ?? step}`;
    return this.#begin(name, run.record, this.#spanOf(run).spanContext(), { attributes });
  }

  /** Made when the wait ends, and dated back. A wait for runs that had all finished gets one too, for its links. */
  #reportWait(record: RunRecord, next: Need | undefined): void {
    const wasParked = PARKED[needAt(record) ?? 'awaitRetry'] !== undefined;
    if (!wasParked && next !== 'collectDependencies' && next !== 'reportDependencies') return;
    const { runs, store } = this.engine;
    const lists = dependencyListsOf(store, record);
    const ids = lists.length > 0 ? lists.flatMap((list) => list.ids) : undefined;
    const calls = [...store.calls.openOf(record)].map(({ name }) => name);
    const links = (ids ?? []).slice(0, MAX_LINKS).flatMap((id): Link[] => {
      const linked = fromStored(runs.peek(id)?.trace);
      return linked ? [{ context: linked, attributes: { 'waitstate.run.id': id } }] : [];
    });
    const above = this.#open.get(record)?.spanContext() ?? fromStored(record.trace);
    const span = this.#begin(`wait ${record.step}`, record, above, {
      startTime: new Date(wasParked ? (parkedSince(record.trace) ?? this.#now()) : this.#now()),
      links,
      attributes: {
        'waitstate.step.name': record.step,
        'waitstate.step.kind': record.kind,
        ...(calls.length > 0 && { 'waitstate.wait.calls': calls.slice(0, MAX_LINKS) }),
        ...(ids && { 'waitstate.wait.dependencies': ids.length }),
      },
    });
    const code = record.error?.code ?? (next && BAD_ENDS[next]);
    if (code) markFailed(span, { code, message: record.error?.message ?? code });
    span.end(this.#now());
  }

  #begin(name: string, record: RunRecord, above: SpanContext | undefined, options: SpanOptions): Span {
    const attributes = {
      'waitstate.run.id': record.id,
      'waitstate.workflow.name': record.workflow,
      'waitstate.workflow.version': record.version,
      ...options.attributes,
    };
    const parent = above ? trace.setSpanContext(ROOT_CONTEXT, above) : ROOT_CONTEXT;
    return this.tracer().startSpan(name, { startTime: this.#now(), ...options, attributes }, parent);
  }

  #now(): Date {
    return new Date(this.engine.environment.now());
  }
}

function markFailed(span: Span, { code, message }: Pick<RunError, 'code' | 'message'>): void {
  safely(() => span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR, message }));
}

/** Calls the handler exactly once, whatever the context manager does. */
function within(span: Span | undefined, handler: () => unknown): unknown {
  let outcome: { returned: unknown } | { thrown: unknown } | undefined;
  const once = (): NonNullable<typeof outcome> => {
    try {
      outcome ??= { returned: handler() };
    } catch (thrown) {
      outcome = { thrown };
    }
    return outcome;
  };
  if (span) safely(() => context.with(trace.setSpan(ROOT_CONTEXT, span), once));
  const ended = once();
  if ('thrown' in ended) throw ended.thrown;
  return ended.returned;
}

/** A tracer is someone else's code, called in the middle of the engine's work. */
function safely<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
