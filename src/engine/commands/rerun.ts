import { WaitstateError } from '../../contract/errors.js';
import { inheritedTags } from '../../contract/tags.js';
import { quote } from '../../contract/text.js';
import type { ForkCommand, RerunCommand } from '../../rules/commands.js';
import { unknownRun } from '../../rules/refusals.js';
import type { Program } from '../../rules/registry.js';
import { admitObject } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import { adopt } from '../../state/layers.js';
import { NO_LIMITS } from '../../state/measure.js';
import type { RunRecord } from '../../store/run-record.js';
import { tickOf } from '../../store/visit.js';
import { ownStateAt } from '../../views/history.js';
import {
  fartherOf,
  isDiscarded,
  planRerun,
  type WayBack,
  wayBackFor,
  wayBackTo,
} from '../../views/way-back.js';
import { openVisit } from '../kinds/script/visits.js';
import type { RunFactory } from '../runs/create.js';
import { checkSize, codeIn, sendBack } from '../runs/rewinding.js';
import type { Run } from '../runs/run.js';
import { type RewindParts, settled, staleBy } from '../sweeps/dependents.js';
import { checked, Postponed } from './checked.js';

interface Parts extends RewindParts {
  readonly factory: RunFactory;
}

/** Sends back all the runs concerned, or none. The named one begins its step when a sweep has sent back the rest. */
export function* rerun(parts: Parts, sent: RerunCommand): Work<{ ids: string[] } | Postponed> {
  const { store, registry, runs, sweeps } = parts;
  const { id, idempotencyKey, bulk } = sent;
  for (;;) {
    const record = (yield* settled(parts, id))?.record;
    if (record === undefined) throw unknownRun(id);
    if (store.mailboxes.hasReceipt(record, idempotencyKey)) return { ids: [] };
    const { finishOrder } = record;
    const { way: asked, ids } = yield* planRerun(runs, codeIn(registry), sent);
    // A match may be a dependent too. To go back once for each reason would lose the patch.
    const needed =
      bulk?.hasDependents && sent.from
        ? yield* wayBackFor(runs, codeIn(registry), record, staleBy(runs, bulk.tick))
        : undefined;
    const way = needed ? fartherOf(asked, needed) : asked;
    const command = withCheckedInput(registry.get(record.workflow, record.version) as Program, sent);
    if (command instanceof Postponed) return command;
    if (command.dryRun) return { ids };
    const run = yield* settled(parts, id);
    // Another call has come first, while the others were being found.
    if (run?.record.finishOrder !== finishOrder) continue;
    const tick = bulk?.tick ?? ++store.head.sequence;
    sendBack(parts, run, way, command);
    run.record.sentBack = [tick, true];
    store.mailboxes.addReceipt(run.record, idempotencyKey);
    if (command.dependents) sweeps.start({ kind: 'rerun', id, ids: ids.slice(1), tick });
    return { ids };
  }
}

function withCheckedInput({ definition, limits }: Program, sent: RerunCommand): RerunCommand | Postponed {
  return checked(sent, {
    schema: sent.input && definition.input,
    where: `Workflow ${quote(definition.name)}`,
    what: 'the input',
    value: sent.input?.values,
    codecs: limits.codecs,
    take: (output) => ({ input: admitObject('the input', output, limits) }),
  });
}

export function* fork(parts: Parts, command: ForkCommand): Work<string> {
  const { store, registry, runs, sweeps, catchUp } = parts;
  const { id, forkId } = command;
  for (;;) {
    while (sweeps.hasAny(forkId, 'erase')) yield (resume) => sweeps.afterAll(forkId, resume, 'erase');
    if (runs.expected.has(forkId)) yield runs.expected.until(forkId);
    const existing = runs.peek(forkId);
    if (existing?.forkedFrom === id) return forkId;
    if (existing) {
      const message = `The id ${quote(forkId)} belongs to a run that is no fork of ${quote(id)}. Choose another.`;
      throw new WaitstateError('id_conflict', message, { id: forkId });
    }
    const before = (yield* settled(parts, id))?.record;
    if (before === undefined) throw unknownRun(id);
    const way = yield* wayBackTo(runs, codeIn(registry), before, command.from);
    const original = (yield* catchUp.load(id))?.record;
    const visits = original?.nonce === before.nonce ? store.history.of(original) : [];
    const index = visits.findIndex((visit) => tickOf(before, visit) === way.tick);
    const isFree = !runs.peek(forkId) && !sweeps.hasAny(forkId) && !runs.expected.has(forkId);
    if (original && index >= 0 && isFree) return startFork(parts, original, index, way, command);
  }
}

function startFork(
  parts: Parts,
  record: RunRecord,
  index: number,
  way: WayBack,
  { forkId, patch }: ForkCommand,
): string {
  const { store, registry, runs, factory } = parts;
  const original = codeIn(registry).followed(record);
  const { id, workflow, version, priority, aliases } = original;
  // No schedule has started it, so a call that goes by that tag must not reach it.
  const tags = inheritedTags(original.tags);
  const program = registry.get(workflow, version) as Program;
  const visits = store.history.of(original);
  const own = adopt({ ...ownStateAt(store, original, index), ...patch?.values }, NO_LIMITS);
  const state = store.states.of(original, own);
  checkSize(id, state, program);

  const literals = (original.hasLiterals && store.literals.get(id)) || new Map();
  const origin = { workflow, version, deadlineMs: program.definition.deadlineMs, literals, priority, tags };
  factory.create(
    { ...origin, fork: { of: id, step: way.step as string, aliases } },
    forkId,
    adopt(state.values, NO_LIMITS),
  );
  const { record: copy } = runs.get(forkId) as Run;
  const discarded = new Set(visits.slice(index).map(([name]) => name));
  copy.groups = original.groups.filter(({ step }) => !discarded.has(step));
  copySignals(parts, original, copy, way);
  if (way.calls) {
    const start = openVisit(store, copy, way.calls.to - way.calls.from, []);
    for (const place of way.calls.places) store.calls.copy(id, place, forkId, start, start - way.calls.from);
  }
  return forkId;
}

/** Those that it has yet to consume, and those that it consumed since that point, in the order in which they came. */
function copySignals(
  { store: { mailboxes, taken } }: Parts,
  original: RunRecord,
  copy: RunRecord,
  way: WayBack,
): void {
  const tick = way.tick as number;
  const consumed = taken
    .since(original, tick)
    .flatMap((message) => (isDiscarded(message, tick, way.calls) && message.signal) || []);
  const kept = Array.from(mailboxes.of(original), (envelope) => ({
    ...envelope,
    ...mailboxes.contentsOf(original, envelope.number),
  }));
  const signals = new Map([...consumed, ...kept].map((signal) => [signal.number, signal]));
  for (const signal of [...signals.values()].sort((a, b) => a.number - b.number))
    mailboxes.put(copy, signal.name, signal);
}
