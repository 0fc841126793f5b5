import { inheritedTags } from '../../contract/tags.js';
import type { Program, Registry } from '../../rules/registry.js';
import type { CallOutcome } from '../../rules/script/calls.js';
import { mergedAsOf } from '../../rules/timeouts.js';
import { adopt, type Layer } from '../../state/layers.js';
import { NO_LIMITS } from '../../state/measure.js';
import type { Contents, Envelope } from '../../store/mailboxes.js';
import type { RunRecord } from '../../store/run-record.js';
import type { Store } from '../../store/store.js';
import { tickOf } from '../../store/visit.js';
import { ownStateAt } from '../../views/history.js';
import { isDiscarded, type WayBack } from '../../views/way-back.js';
import { openVisit } from '../kinds/script/visits.js';
import type { Origin, RunFactory } from '../runs/create.js';
import { checkSize, codeIn } from '../runs/rewinding.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';

/** All that a fork takes from its original. A cluster sends it from one to the other. */
export interface Seed {
  readonly origin: Origin;
  readonly state: Layer;
  readonly groups: RunRecord['groups'];
  readonly merged: RunRecord['merged'];
  readonly signals: readonly (Envelope & Contents)[];
  /** The places of the visit to a script that it begins in, and the outcomes that it keeps. */
  readonly calls: { readonly from: number; readonly to: number } | undefined;
  readonly outcomes: Iterable<readonly [place: number, outcome: CallOutcome]>;
}

/** For a way back that has been checked. */
export function seedOf(
  { store, registry }: { readonly store: Store; readonly registry: Registry },
  record: RunRecord,
  way: WayBack,
  patch: Layer | undefined,
): Seed {
  const original = codeIn(registry).followed(record);
  const { id, workflow, version, priority, aliases } = original;
  // No schedule has started it, so a call that goes by that tag must not reach it.
  const tags = inheritedTags(original.tags);
  const program = registry.get(workflow, version) as Program;
  const visits = store.history.of(original);
  const index = visits.findIndex((visit) => tickOf(original, visit) === way.tick);
  const own = adopt({ ...ownStateAt(store, original, index), ...patch?.values }, NO_LIMITS);
  const state = store.states.of(original, own);
  checkSize(id, state, program);

  const literals = (original.hasLiterals && store.literals.get(id)) || new Map();
  const fork = { of: id, step: way.step as string, aliases };
  const discarded = new Set(visits.slice(index).map(([name]) => name));
  return {
    origin: {
      workflow,
      version,
      deadlineMs: program.definition.deadlineMs,
      literals,
      priority,
      tags,
      fork,
      inputDigest: store.states.ownerOfId(original).inputDigest,
    },
    state: adopt(state.values, NO_LIMITS),
    groups: original.groups.filter(({ step }) => !discarded.has(step)),
    merged: mergedAsOf(original.merged, way.tick as number, patch?.values),
    signals: signalsSince(store, original, way),
    calls: way.calls && { from: way.calls.from, to: way.calls.to },
    outcomes: outcomesAt(store, id, way.calls?.places ?? []),
  };
}

export function plant(
  {
    store,
    runs,
    factory,
  }: { readonly store: Store; readonly runs: WorkingSet; readonly factory: RunFactory },
  { origin, state, groups, merged, signals, calls, outcomes }: Seed,
  id: string,
): string {
  factory.create(origin, id, state);
  const { record } = runs.get(id) as Run;
  Object.assign(record, { groups, merged });
  for (const signal of signals) store.mailboxes.put(record, signal.name, signal);
  if (calls) {
    const start = openVisit(store, record, calls.to - calls.from, []);
    for (const [place, outcome] of outcomes)
      store.calls.putCopy(outcome, place, id, {
        from: start,
        offset: start - calls.from,
        pass: -1,
        isLoose: true,
      });
  }
  return id;
}

function* outcomesAt({ calls }: Store, id: string, places: readonly number[]): Seed['outcomes'] {
  for (const place of places) {
    const outcome = calls.outcomes.get(id, place);
    if (outcome) yield [place, outcome];
  }
}

/** Those that it has yet to consume, and those that it consumed since that point, in the order in which they came. */
function signalsSince({ mailboxes, taken }: Store, original: RunRecord, way: WayBack): Seed['signals'] {
  const tick = way.tick as number;
  const consumed = taken
    .since(original, tick)
    .flatMap((message) => (isDiscarded(message, tick, way.calls) && message.signal) || []);
  const kept = Array.from(mailboxes.of(original), (envelope) => ({
    ...envelope,
    ...mailboxes.contentsOf(original, envelope.number),
  }));
  const signals = new Map([...consumed, ...kept].map((signal) => [signal.number, signal]));
  return [...signals.values()].sort((a, b) => a.number - b.number);
}
