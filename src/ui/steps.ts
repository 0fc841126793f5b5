import { readHistoryOptions } from '../client/rerun.js';
import type { HistoryCall, HistoryEntry } from '../contract/rerun.js';
import { drain } from '../rules/work.js';
import { historyOf } from '../views/history.js';
import type { RunSource } from '../views/source.js';
import { gistOf } from './preview.js';
import type { Calls, Steps, Visit } from './wire.js';

const PAGE_SIZE = 50;
const MAX_GIST_LENGTH = 120;

export function stepsOf(source: RunSource, id: string): Steps {
  const entries = drain(historyOf(source, id, { limit: 0, cursor: undefined }));
  const stepOf = (entry: HistoryEntry): Steps['steps'][number] => {
    const patch = Object.keys(entry.patch).length > 0 ? entry.patch : undefined;
    return { ...visitOf(entry.step, entry, patch), isScript: entry.calls !== undefined };
  };
  return { steps: entries.map(stepOf) };
}

/** The last visit to a step, with one page of its calls. */
export function entryOf(
  source: RunSource,
  id: string,
  step: unknown,
  cursor: unknown,
): HistoryEntry | undefined {
  const entries = drain(historyOf(source, id, readHistoryOptions({ limit: PAGE_SIZE, cursor })));
  return entries.findLast((entry) => entry.step === step);
}

export function callsOf(source: RunSource, id: string, step: unknown, cursor: unknown): Calls {
  const { calls = [], cursor: next } = entryOf(source, id, step, cursor) ?? {};
  const { from, places = 0 } = source.peek(id)?.script ?? {};
  const isLatestScript = next?.startsWith(`${from}-`);
  return {
    calls: calls.map((call) => ({
      ...visitOf(call.name, call, call.withdrawn ? 'withdrawn' : (call.error?.message ?? call.value)),
      occurrence: call.occurrence,
      hasFailed: call.error !== undefined,
    })),
    next,
    last: isLatestScript ? `${from}-${Math.max(from ?? 0, places - PAGE_SIZE)}` : undefined,
  };
}

function visitOf(
  name: string,
  { startedAt, endedAt, attempts }: HistoryEntry | HistoryCall,
  value: unknown,
): Visit {
  const durationMs = endedAt && Number(endedAt) - Number(startedAt);
  const gist = value === undefined ? '' : gistOf(value, MAX_GIST_LENGTH);
  return { name, startedAt: Number(startedAt), durationMs, attempts, gist };
}
