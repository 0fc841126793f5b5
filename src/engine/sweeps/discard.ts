import type { HandlerIdentity } from '../../rules/identity.js';
import { callRole, slotOf } from '../../rules/script/calls.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { DiscardIntent } from '../../store/intents.js';
import type { RunRecord } from '../../store/run-record.js';
import { type BulkParts, cancelOne } from './bulk-calls.js';

export interface DiscardParts extends BulkParts {
  /** Voids what the run's handlers began to emit between those ticks, but for the ones that are kept. */
  voidChunks(id: string, from: number, to: number, kept: readonly Omit<HandlerIdentity, 'attempt'>[]): Work;
}

/** Clears up after the steps that a rerun has taken back. Their run begins nothing until this is over. */
export function* discard(parts: DiscardParts, { id, from, to, keptChildren, calls }: DiscardIntent): Work {
  const { store, runs } = parts;
  const hasEmitted = runs.peek(id)?.hasEmitted;
  const keptHandlers: Omit<HandlerIdentity, 'attempt'>[] = [];
  if (calls)
    for (const place of calls.places) {
      const outcome = store.calls.outcomes.get(id, place);
      const { start, offset, passes, isPatched = false } = calls;
      if (outcome)
        store.calls.putCopy(outcome, place, id, {
          from: start,
          offset,
          pass: passes.at(-1) ?? 0,
          isLoose: isPatched,
        });
      if (hasEmitted && outcome?.method === 'step')
        for (const pass of calls.passes)
          keptHandlers.push({ step: calls.step, pass, role: callRole(slotOf(outcome)) });
      yield ROOM;
    }
  if (hasEmitted) yield* parts.voidChunks(id, from, to, keptHandlers);
  const kept = new Set(keptChildren);
  for (const child of store.children.of(id, from)) {
    const isDropped =
      child.sequence <= to && !kept.has(child.id) && !isBeingRerun(runs.peekSound(child.id), runs.peek(id));
    if (isDropped) yield* runs.damaged.unlessMetIn(cancelOne(parts, child.id, { id, unlessAwaited: false }));
    yield ROOM;
  }
}

/** It had finished, and other runs may be waiting for its new result. */
function isBeingRerun(child: RunRecord | undefined, parent: RunRecord | undefined): boolean {
  return child?.sentBack?.[1] === true && child.sentBack[0] === parent?.sentBack?.[0];
}
