import type { RunError } from '../../contract/errors.js';
import type { ChildStep, HandlerContext, Step } from '../../definition/definition.js';
import type { Setback } from '../../rules/attempts.js';
import { StepFailure } from '../../rules/failure.js';
import type { HandlerCode, Output } from '../../rules/handlers.js';
import { presentName } from '../../rules/identity.js';
import { isSameList, piecesPatch } from '../../rules/items.js';
import type { StepRequest } from '../../rules/script/arguments.js';
import { compensateOf, RESULT_KEY } from '../../rules/script/arguments.js';
import { callKey, callRole, slotOf } from '../../rules/script/calls.js';
import type { Call } from '../../rules/script/made-call.js';
import { WaitResults } from '../../rules/wait-results.js';
import type { Work } from '../../rules/work.js';
import { asWork } from '../../rules/work.js';
import { copyOut } from '../../state/copy.js';
import { adopt, type Layer, overlay } from '../../state/layers.js';
import { NO_LIMITS } from '../../state/measure.js';
import type { State } from '../../state/state.js';
import type { Fate, Undo } from '../../store/undos.js';
import type { Run, Visit } from '../runs/run.js';
import { STRAGGLER_PATIENCE_MS, settled } from '../runs/stragglers.js';
import { codeIsGone, pathKey, type UndoSurvey, workKey } from '../runs/undo-stack.js';
import { type CleanUp, CleanUpTask } from './clean-up.js';
import type { ScriptParts } from './script/parts.js';
import { codeOfCall } from './script/step-calls.js';
import { type FoundCall, UndoSearch } from './script/undoing.js';

type Entry = Undo & { readonly index: number };
type Handler = Omit<CleanUp, 'succeeded' | 'gaveUp'>;

const VOID: Fate = { is: 'void' };

/** The last search of each run that is undoing. */
const searches = new WeakMap<Run, UndoSearch>();

const isWhole = ({ fate }: Undo): boolean => fate === undefined || fate.is === 'succeeded';
const piecesOf = ({ fate }: Undo) => (fate?.is === 'pieces' ? fate.ended : []);

/** Takes the next step towards undoing the work on top of a run's stack, which may have entries lower down too. */
export class Undoing {
  readonly #run: Run;
  #survey!: UndoSurvey;

  constructor(
    private readonly parts: ScriptParts,
    private readonly visit: Visit<Step | undefined>,
  ) {
    this.#run = visit.run;
  }

  *goOn(): Work {
    const { store, undos, peers } = this.parts;
    const run = this.#run;
    const { id } = run.record;
    this.#survey = yield* undos.survey(run);
    const children = this.#survey.children.splice(0);
    // Only once a child is cancelled is it sure not to complete. The run is held meanwhile, so it must
    // wait for no other cancel: that of a run which is cancelling this one would never end.
    if (children.length > 0) yield* asWork(peers.cancelChildren(id, children));
    const top = run.record.context.undos - 1;
    const entryAt = (index: number): Entry => ({ ...store.undos.require(id, index), index });
    const first = entryAt(top);
    // One by one, or each item that ends would have all of the others read again.
    for (const { awaited } = this.#survey; awaited.length > 0; awaited.pop()) {
      const entry = entryAt(awaited.at(-1) as number);
      if (entry.fate?.is === 'running') return yield* this.#settle(entry);
    }
    if (first.fate?.is === 'void') return this.#pop([]);
    const entries = (this.#survey.twins.get(workKey(first)) ?? [])
      .filter((index) => index <= top)
      .map(entryAt)
      .filter(({ fate }) => fate?.is !== 'void')
      .reverse();
    const unsettled = this.#unsettled(entries);
    for (const { index, fate } of unsettled.toReversed())
      if (fate?.is === 'running' && fate.piece) this.#survey.awaited.push(index);
    if (unsettled[0]) return yield* this.#settle(unsettled[0]);
    const done = entries.filter((entry) => isWhole(entry) || piecesOf(entry).length > 0);
    const unknown = entries.find(({ fate }) => fate?.is === 'unknown');
    if (unknown?.fate?.is === 'unknown' && !entries.some(isWhole))
      return this.#list(unknown, unknown.fate.error);
    if (done.length === 0) return this.#pop(entries);
    yield* this.#undo(done, entries);
  }

  /** A handler matters only if no other attempt under its key is known to have succeeded. */
  #unsettled(entries: readonly Entry[]): Entry[] {
    const whole = entries.find(isWhole);
    const step = whole && this.#stepOf(whole);
    const result =
      whole && step?.kind === 'forEach' ? this.#stateOf(whole).values[step.resultKey] : undefined;
    const succeeded = new Set([
      ...((result as { results?: { index: number }[] } | undefined)?.results ?? []).map(({ index }) => index),
      ...entries.flatMap(piecesOf).flatMap(([index, [as]]) => (as === 'succeeded' ? [index] : [])),
    ]);
    return entries.filter(({ fate }) => {
      if (fate?.is !== 'running') return fate?.is === 'child';
      return fate.piece && step?.kind !== 'parallel' ? !succeeded.has(fate.piece.index) : whole === undefined;
    });
  }

  *#settle(entry: Entry): Work {
    const { fate } = entry;
    if (fate?.is === 'child') return yield* this.#settleChild(entry, fate);
    if (fate?.is !== 'running') return;
    const standing = this.parts.stragglers.await(fate.token);
    if (standing === 'awaited') return;
    const problem = `the handler had not ended ${STRAGGLER_PATIENCE_MS / 1000} s after its timeout, so it has not been undone.`;
    if (standing === 'overdue')
      return this.#list(entry, this.#errorOf(entry, new StepFailure('step_timeout', problem)));

    const found = yield* this.#find(entry);
    if (found === 'later') return;
    const handler = this.#handlerOf(entry, found);
    const request = found instanceof StepFailure || found?.isAltered ? undefined : found?.call.request;
    const kind = fate.piece === undefined ? 'step' : fate.piece.branch === undefined ? 'forEach' : 'parallel';
    const isThere = entry.call ? request?.kind === 'step' : this.#stepOf(entry)?.kind === kind;
    new CleanUpTask(this.parts, this.visit, {
      ...handler,
      isProbe: true,
      branch: fate.piece?.branch,
      role: entry.call ? callRole(entry.call.slot ?? callKey(entry.call)) : fate.piece?.index,
      code: request && codeOfCall((found as FoundCall).call, this.visit.program),
      succeeded: (value) => this.#replace(entry, settled(this.#run.record, entry, { value }).fate),
      gaveUp: (error, setback) => this.#probeFailed(entry, error, setback),
    }).start(found instanceof StepFailure ? found : isThere ? undefined : codeIsGone());
  }

  #probeFailed(entry: Entry, error: RunError, { mayHaveActed, late }: Setback): void {
    const { index: _index, fate, ...deed } = entry;
    if (mayHaveActed && !late) this.#list(entry, error);
    else {
      if (late)
        this.parts.stragglers.follow(
          this.#run,
          { ...deed, piece: fate?.is === 'running' ? fate.piece : undefined },
          late,
        );
      this.#replace(entry, VOID);
    }
  }

  /** A child that completed, though too late for its run, is undone by the `compensate` of its `runWorkflow`. */
  *#settleChild(entry: Entry, { id, hasUndo }: Extract<Fate, { is: 'child' }>): Work {
    const { store, runs, peers } = this.parts;
    const only = {
      ids: [id],
      names: undefined,
      mode: 'all',
      quorum: undefined,
      awaitsMissing: false,
    } as const;
    if (hasUndo && !(yield* asWork(peers.fetch(this.#run, () => only, id)))) return;
    const child = hasUndo ? runs.peekSound(id) : undefined;
    if (child?.status !== 'completed') return this.#replace(entry, VOID);
    const found = yield* this.#find(entry);
    if (found === 'later') return;
    try {
      if (found instanceof StepFailure) throw found;
      const request = found?.call.request;
      const step = request?.kind === 'child' ? request.step : this.#stepOf(entry);
      if (step?.kind !== 'child') throw codeIsGone();
      const patch = resultOf(step, id, store.states.of(child), store.states.ownOf(child), this.visit);
      this.#replace(entry, { is: 'succeeded', value: entry.call ? patch[RESULT_KEY] : patch });
    } catch (failure) {
      if (!(failure instanceof StepFailure)) throw failure;
      this.#list(entry, this.#errorOf(entry, failure));
    }
  }

  *#undo(done: readonly Entry[], entries: readonly Entry[]): Work {
    const { events, undos } = this.parts;
    const { run, program } = this.visit;
    const whole = done.find(({ fate }) => fate?.is === 'succeeded') ?? done.find(isWhole);
    const entry = whole ?? (done[0] as Entry);
    const late = entry.fate?.is === 'succeeded' ? entry.fate : undefined;
    run.record.wasCompensated = true;
    const found = yield* this.#find(entry);
    if (found === 'later') return;
    const handler = this.#handlerOf(entry, found);
    const step = this.#stepOf(entry);
    let { state } = handler;
    let code: HandlerCode<unknown> | undefined;
    if (entry.call && found && !(found instanceof StepFailure)) {
      const { value } =
        late ?? (found.ending && 'value' in found.ending ? found.ending : { value: undefined });
      const invoke = (context: HandlerContext): unknown =>
        compensateOf(found.call)?.(copyOut(value, program.limits.codecs) as State, context);
      code = { invoke, admit() {} };
    } else if (late && !entry.call) state = overlay(state, adopt(late.value as State, NO_LIMITS));
    else if ((step?.kind === 'forEach' || step?.kind === 'parallel') && !done.every(isWhole)) {
      const patch = piecesPatch(step, state.values, whole !== undefined, done.flatMap(piecesOf));
      state = overlay(state, adopt({ ...entry.replaced, ...patch.values }, NO_LIMITS));
    }
    const isThere = entry.call ? code : step && 'compensate' in step && step.compensate;
    new CleanUpTask(this.parts, this.visit, {
      ...handler,
      state,
      code,
      succeeded: () => {
        events.record(run, 'stepCompensated', { step: handler.step, call: handler.call });
        this.#pop(entries);
      },
      gaveUp: (error) => {
        undos.list(run.record, error, done.toReversed().map(withoutIndex));
        this.#pop(entries);
      },
    }).start(found instanceof StepFailure ? found : isThere ? undefined : codeIsGone());
  }

  /** Only a replay of its script gives a call's code. `later` if a step has to be made on the way there first. */
  *#find(entry: Entry): Work<FoundCall | StepFailure | 'later' | undefined> {
    const { run, program } = this.visit;
    const { call } = entry;
    const step = this.#stepOf(entry);
    if (call === undefined || step?.kind !== 'script') return undefined;
    const path = { from: call.from, retries: call.retries ?? 0 };
    let search = searches.get(run);
    if (search?.visit.program !== program || pathKey({ ...call, ...search.path }) !== pathKey(call)) {
      search?.stop();
      const visit = { id: run.record.id, program, step, state: this.#stateOf(entry) };
      search = new UndoSearch(
        this.parts,
        run,
        visit,
        path,
        this.#survey.calls.get(pathKey(call)) ?? new Set(),
      );
      searches.set(run, search);
    }
    yield* search.goOn({ makesSteps: true });
    const found = search.found.get(callKey(call));
    if (found || !search.detour) return found ?? search.failure;
    this.#makeDetour(entry, search, search.detour);
    return 'later';
  }

  #makeDetour(entry: Entry, search: UndoSearch, call: Call): void {
    const { step: options } = call.request as StepRequest;
    const { name, occurrence } = call;
    const { index: _index, fate: _fate, ...like } = entry;
    const deed = { ...like, call: { ...search.path, name, occurrence } };
    new CleanUpTask(this.parts, this.visit, {
      ...this.#handlerOf(entry, { call, ending: undefined }),
      call: name,
      role: callRole(slotOf(call)),
      code: codeOfCall(call, this.visit.program),
      succeeded: (returned) => {
        const { output: value, sizeBytes } = returned as Output;
        search.madeDetour({ value, sizeBytes });
        if (options.compensate) this.parts.undos.push(this.#run, deed);
        this.#beginAgain();
      },
      gaveUp: (error, setback) => {
        search.madeDetour({ error });
        if (setback.late) this.parts.stragglers.afterSetback(this.#run, options.compensate && deed, setback);
        this.#beginAgain();
      },
    }).start();
  }

  /** That of the entry's undo. */
  #handlerOf(entry: Entry, found: FoundCall | StepFailure | undefined): Handler {
    const { step: alias, pass, call } = entry;
    const request = found instanceof StepFailure ? undefined : found?.call.request;
    const step = request?.kind === 'step' ? request.step : this.#stepOf(entry);
    return {
      step: presentName(this.#run.record.aliases, alias) ?? alias,
      alias,
      pass,
      role: call ? callRole(call.slot ?? callKey(call), 'undo') : 'undo',
      ...(call && { call: call.name }),
      state: this.#stateOf(entry),
      options: step && 'attemptTimeoutMs' in step ? step : { retry: this.visit.program.definition.retry },
    };
  }

  /** Undefined too if a deploy has changed the step so that the entry's parts are not its own. */
  #stepOf(undo: Undo): Step | undefined {
    const step = this.visit.program.steps.get(presentName(this.#run.record.aliases, undo.step) ?? '');
    if (undo.replaced) return step?.kind === 'parallel' ? step : undefined;
    if (undo.itemsKey === undefined) return step;
    const isSame = step?.kind === 'forEach' && isSameList(this.#stateOf(undo), undo.itemsKey, step.itemsKey);
    return isSame ? step : undefined;
  }

  #stateOf({ state: recent, chunks = [] }: Undo): Layer {
    const { states } = this.parts.store;
    const { record } = this.#run;
    return states.of(record, states.ownOf(record, { chunks, recent }));
  }

  #errorOf({ step, call }: Undo, failure: StepFailure): RunError {
    const { workflow, aliases } = this.#run.record;
    return { ...failure.at(workflow, presentName(aliases, step) ?? step), ...(call && { call: call.name }) };
  }

  #list(entry: Entry, error: RunError): void {
    this.#run.record.wasCompensated = true;
    this.parts.undos.list(this.#run.record, error, [withoutIndex(entry)]);
    this.#replace(entry, VOID);
  }

  #replace(entry: Entry, fate: Fate | undefined): void {
    this.parts.store.undos.put(this.#run.record.id, { ...withoutIndex(entry), fate }, entry.index);
    this.#beginAgain();
  }

  /** To the machine, what was done on the way is an undo of its own, so that the next handler has all of its attempts. */
  #beginAgain(): void {
    this.parts.transitions.send(this.#run, { type: 'undo.added' });
    this.parts.transitions.send(this.#run, { type: 'handler.ended' });
  }

  /** Takes the top entry off. Those of the same work lower down are void from now on. */
  #pop(entries: readonly Entry[]): void {
    const { store, undos, transitions } = this.parts;
    const run = this.#run;
    const { id, context } = run.record;
    for (const entry of entries.slice(1))
      store.undos.put(id, { ...withoutIndex(entry), fate: VOID }, entry.index);
    store.undos.delete(id, context.undos - 1);
    if (context.undos === 1) {
      undos.forgetSurvey(run);
      searches.get(run)?.stop();
      searches.delete(run);
    }
    transitions.send(run, { type: 'handler.ended' });
  }
}

function withoutIndex({ index: _index, ...undo }: Entry): Undo {
  return undo;
}

function resultOf(
  step: ChildStep,
  id: string,
  state: Layer,
  own: Layer,
  { program }: Visit<Step | undefined>,
): State {
  // Only the undo sees it, so it need not fit the state.
  const limits = { ...program.limits, maxStateBytes: Infinity };
  const results = new WaitResults(step, { names: undefined, mode: 'all' }, limits);
  results.add(id, results.takesOwnKeys ? own : state);
  return results.toPatch().values;
}
