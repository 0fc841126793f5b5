import { createTraceState, isSpanContextValid, type SpanContext } from '@opentelemetry/api';
import type { RunTrace } from '../rules/trace.js';

/** Undefined for the span of a tracer that does nothing. */
export function toStored(span: SpanContext | undefined, parkedAt?: number): RunTrace | undefined {
  if (span === undefined || !isSpanContextValid(span)) return undefined;
  const state = span.traceState?.serialize();
  // Made plain, because a value that cannot be saved would stop the engine.
  return [
    String(span.traceId),
    String(span.spanId),
    Number(span.traceFlags),
    state ? String(state) : undefined,
    parkedAt,
  ];
}

export function fromStored(stored: RunTrace | undefined): SpanContext | undefined {
  if (stored === undefined) return undefined;
  const [traceId, spanId, traceFlags, state] = stored;
  return { traceId, spanId, traceFlags, ...(state && { traceState: createTraceState(state) }) };
}

export function parkedSince(stored: RunTrace | undefined): number | undefined {
  return stored?.[4];
}
