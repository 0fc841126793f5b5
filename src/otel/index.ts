import { type TracerProvider, trace } from '@opentelemetry/api';
import type { EngineOptions } from '../contract/api.js';
import { readOptions, rule } from '../contract/options.js';
import { tapMakers } from '../engine/internals.js';
import { SpanTap } from './spans.js';

export interface OpenTelemetryOptions {
  /** Default: the one that is registered globally. */
  tracerProvider?: TracerProvider;
}

const provider = rule<TracerProvider>(
  'a TracerProvider',
  (value) => typeof (value as TracerProvider | null)?.getTracer === 'function',
);

/** Gives the `tracing` option of `openEngine`: spans for runs, attempts and waits. */
export function openTelemetry(options?: OpenTelemetryOptions): NonNullable<EngineOptions['tracing']> {
  const { tracerProvider = trace } = readOptions(options, { tracerProvider: provider }, 'openTelemetry');
  const tracing = { [Symbol.toStringTag]: 'Tracing' } as const;
  tapMakers.set(tracing, (engine) => new SpanTap(engine, () => tracerProvider.getTracer('waitstate')));
  return tracing;
}
