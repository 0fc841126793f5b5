import { addressOf, dispatchesIn } from '../../client/requests.js';
import type { RunError, RunErrorCode, WaitstateError } from '../../contract/errors.js';
import { inheritedTags } from '../../contract/tags.js';
import type { DispatchCommand } from '../../rules/commands.js';
import { literalIdsOf } from '../../rules/literal-ids.js';
import { inputDigestOf } from '../../rules/taken-ids.js';
import type { Work } from '../../rules/work.js';
import { EMPTY_LAYER } from '../../state/layers.js';
import type { BatchEntry } from '../../store/batches.js';
import { createAll, type Parts } from '../commands/dispatch-many.js';

/**
 * The sender of a queued dispatch or fork was given ids, and has gone. So each that is free gets a failed run, which
 * holds the input. It does not yield once they are sure to exist, so the caller's next writes share that commit.
 */
export function* leaveFailedRuns(
  parts: Parts,
  row: unknown,
  { code, message, path }: WaitstateError,
): Work<readonly BatchEntry[]> {
  const { runs, sweeps } = parts;
  const refusal: RunError = {
    code: code as RunErrorCode,
    message,
    step: '',
    ...(path !== undefined && { path }),
  };
  const claim = runs.expected.open();
  let batch: number | undefined;
  try {
    const entries: BatchEntry[] = [];
    for (const command of promisedBy(parts, row)) {
      yield;
      const id = command.id as string;
      // The rows of a pruned run with this id are still being deleted.
      while (sweeps.hasAny(id, 'erase')) yield (resume) => sweeps.afterAll(id, resume, 'erase');
      const isFree = runs.damaged.unlessMet(() => runs.peek(id) === undefined);
      if (!isFree || claim.ids.has(id) || runs.expected.has(id)) continue;
      const entry = toFailedEntry(parts, command, refusal);
      claim.ids.set(id, { workflow: entry.workflow, inputDigest: entry.inputDigest, ifExists: 'yield' });
      entries.push(entry);
    }
    batch = yield* createAll(parts, entries, claim);
    return entries;
  } finally {
    if (batch === undefined) runs.expected.close(claim);
  }
}

/** A fork stands for a dispatch of its original's workflow, if that run is there to tell it. */
function promisedBy({ runs, store }: Parts, row: unknown): Iterable<DispatchCommand> {
  const { id, forkId } = addressOf(row);
  if (id === undefined || forkId === undefined) return dispatchesIn(row);
  const original = runs.peekSound(id);
  const literals = original?.hasLiterals ? runs.damaged.unlessMet(() => store.literals.get(id)) : undefined;
  const { workflow = 'unknown', version, priority = 0, tags } = original ?? {};
  return [
    {
      type: 'dispatch',
      id: forkId,
      workflow,
      version,
      priority,
      tags: inheritedTags(tags),
      literals,
      input: EMPTY_LAYER,
    },
  ];
}

/** With all that a rerun needs, once the workflow is there. */
function toFailedEntry({ store, registry }: Parts, command: DispatchCommand, refusal: RunError): BatchEntry {
  const { workflow, priority, tags, input } = command;
  const version =
    command.version ?? (registry.latest(workflow)?.plan ?? store.plans.latest(workflow))?.version ?? 1;
  const definition = registry.get(workflow, version)?.definition;
  return {
    id: command.id as string,
    workflow,
    version,
    deadlineMs: undefined,
    literals: command.literals ?? (definition ? literalIdsOf(definition) : new Map()),
    priority,
    tags,
    trace: undefined,
    input,
    inputDigest: inputDigestOf(command),
    refusal,
  };
}
