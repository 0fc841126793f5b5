import { isCompensation } from '../../../machines/compensation.js';
import { WaitstateError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import type { ForkCommand, RerunCommand } from '../../rules/commands.js';
import { unknownRun } from '../../rules/refusals.js';
import type { Program } from '../../rules/registry.js';
import { admitObject } from '../../rules/values.js';
import type { Work } from '../../rules/work.js';
import { tickOf } from '../../store/visit.js';
import { planSingleRerun } from '../../views/single-rerun.js';
import { fartherOf, wayBackFor, wayBackTo } from '../../views/way-back.js';
import { Ledger } from '../kinds/script/ledger.js';
import type { RunFactory } from '../runs/create.js';
import { codeIn, sendBack } from '../runs/rewinding.js';
import { type RewindParts, settled, staleBy } from '../sweeps/dependents.js';
import { checked, Postponed } from './checked.js';
import { plant, seedOf } from './fork-seed.js';
import { isInScript } from './to-script.js';

interface Parts extends RewindParts {
  readonly factory: RunFactory;
}

/** Sends back all the runs concerned, or none. The named one begins its step when a sweep has sent back the rest. */
export function* rerun(parts: Parts, sent: RerunCommand): Work<{ ids: string[] } | Postponed> {
  const { store, registry, runs, sweeps } = parts;
  const { id, bulk } = sent;
  for (;;) {
    const before = yield* settled(parts, id);
    if (before === undefined) throw unknownRun(id);
    const { record } = before;
    if (sent.interrupt && isInScript(before)) new Ledger(parts, before).saveRunning();
    if (store.mailboxes.hasReceipt(record, sent)) return { ids: [] };
    const { finishOrder, transitions } = record;
    const { way: asked, ids, spared } = yield* planSingleRerun(runs, codeIn(registry), sent);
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
    // An unfinished run may have moved on.
    if (run.record.transitions !== transitions || (finishOrder === 0 && isCompensation(run.record.kind)))
      continue;
    const tick = bulk?.tick ?? ++store.head.sequence;
    sendBack(parts, run, way, command);
    run.record.sentBack = [tick, finishOrder > 0];
    store.mailboxes.addReceipt(run.record, sent);
    if (command.dependents) sweeps.start({ kind: 'rerun', id, ids: ids.slice(1), spared, tick });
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
    const hasVisit = visits.some((visit) => tickOf(before, visit) === way.tick);
    const isFree = !runs.peek(forkId) && !sweeps.hasAny(forkId) && !runs.expected.has(forkId);
    if (original && hasVisit && isFree)
      return plant(parts, seedOf(parts, original, way, command.patch), forkId);
  }
}
