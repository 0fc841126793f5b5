import type { ChildStep, Schema, SignalStep, WaitStep } from '../../../definition/definition.js';
import { inputCheck } from '../../../rules/children.js';
import { type ListedDependencies, readDependencies } from '../../../rules/dependencies.js';
import { StepFailure } from '../../../rules/failure.js';
import { gatePatch, isRejection, rejected } from '../../../rules/gates.js';
import { childId, childPrefix, gateIdOf } from '../../../rules/identity.js';
import { literalIdsOf } from '../../../rules/literal-ids.js';
import type { Program } from '../../../rules/registry.js';
import { type CallRequest, compensateOf, RESULT_KEY } from '../../../rules/script/arguments.js';
import { callKey, type Ending, type OpenCall, slotOf } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import { countWhile } from '../../../rules/search.js';
import { limitAfter, timeAfter } from '../../../rules/time.js';
import { unlikeTimeout } from '../../../rules/timeouts.js';
import { deadlock, waitTimedOut } from '../../../rules/wait-failure.js';
import type { Work } from '../../../rules/work.js';
import { asWork } from '../../../rules/work.js';
import { EMPTY_LAYER, type Layer } from '../../../state/layers.js';
import { sizeOf } from '../../../state/measure.js';
import type { Contents } from '../../../store/mailboxes.js';
import type { Wait } from '../../../store/wait.js';
import { checkHeld, consumeSignal } from '../../runs/messages.js';
import type { Run } from '../../runs/run.js';
import { checkStarted, childProgram } from '../children.js';
import { pinnedChild, withPinnedWinners } from '../remembered-waits.js';
import { Linking } from '../wait.js';
import { faultOf, gatherResults, timeoutOf } from '../wait-outcome.js';
import type { Ledger } from './ledger.js';
import type { ScriptParts } from './parts.js';

type Request<Kind extends CallRequest['kind']> = Extract<CallRequest, { kind: Kind }>;

type WaitRequest = Exclude<CallRequest, { kind: 'step' | 'start' }>;

type Valued = Extract<Ending, { value: unknown }>;

const WITHDRAWN: Ending = { isWithdrawn: true };

const valued = (value: unknown): Valued => ({ value, sizeBytes: sizeOf(value) });
const storedBy = ({ values, sizeBytes }: Layer): Valued => ({ value: values[RESULT_KEY], sizeBytes });

/** Opens and concludes the calls of a script that are no steps. Each may throw the call's `StepFailure`. */
export class WaitCalls {
  constructor(
    private readonly parts: ScriptParts,
    private readonly run: Run,
    private readonly program: Program,
    private readonly ledger: Ledger,
  ) {}

  /** Undefined while a sweep is still starting them. */
  *start(call: Call, request: Request<'start'>): Work<Ending | undefined> {
    const ids = yield* this.#startChildren(call, request);
    return ids && valued(call.method === 'startWorkflow' ? ids[0] : ids);
  }

  /** False if the runs that it waits for have yet to be heard from, or if it `isBehind` a wait whose runs have. */
  *open(call: Call, request: WaitRequest, isBehind: boolean): Work<boolean> {
    const isForRuns = request.kind === 'wait' || request.kind === 'child';
    const listed = isForRuns
      ? yield* asWork(this.parts.peers.fetch(this.run, () => this.#list(call, request), call.key))
      : undefined;
    if (isBehind || (isForRuns && listed === undefined)) return false;
    yield* this.#open(call, request, listed);
    return true;
  }

  *#open(call: Call, request: WaitRequest, listed: ListedDependencies | undefined): Work {
    const { ledger } = this;
    const { record } = this.run;
    const startedAt = this.parts.environment.now();
    const isAbortable = request.signal !== undefined;
    if (request.kind === 'delay') {
      const { until } = request;
      const wakeAt = timeAfter(startedAt, 'at' in until ? until.at - startedAt : until.afterMs);
      ledger.open.add(call, { startedAt, isAbortable, wakeAt });
      return ledger.open.expire(startedAt);
    }
    const endsAt = limitAfter(startedAt, request.step.timeoutMs);
    if (request.kind === 'wait' || request.kind === 'child')
      return yield* this.#subscribe(call, listed as ListedDependencies, { startedAt, isAbortable, endsAt });
    const hasSchema = request.step.schema !== undefined;
    if (request.kind === 'gate') {
      const id = gateIdOf(record.nonce, ++record.gateCount);
      const gate = { kind: request.step.gate, id, prompt: request.prompt, answer: undefined };
      ledger.open.add(call, { startedAt, isAbortable, wakeAt: endsAt, endsAt, hasSchema, gate });
      return;
    }
    this.#checkOnlyListener(call, request.step);
    const signal = { match: request.step.match, next: 0, matched: undefined };
    const early = yield* ledger.open.earlySignal(call.name, signal);
    const wait = ledger.open.add(call, { startedAt, isAbortable, wakeAt: endsAt, endsAt, hasSchema, signal });
    if (early) ledger.open.match(wait, early);
  }

  /** For a decided wait. Undefined if it is open again, because its data did not fit its schema. A `stale` one has to begin again. */
  *conclude(open: OpenCall, request: CallRequest): Work<Ending | 'stale' | undefined> {
    if (this.#isWithdrawn(open, request)) return WITHDRAWN;
    if (request.kind === 'wait' || request.kind === 'child') return yield* this.#collect(open, request.step);
    if (request.kind !== 'signal' && request.kind !== 'gate') return valued(undefined);
    const { step } = request;
    if (open.decision?.as === 'timedOut') {
      if (step.onTimeout === 'continue') return valued(undefined);
      throw step.kind === 'gate' ? waitTimedOut('an answer', []) : waitTimedOut('signal', [open.name]);
    }
    if (step.kind === 'signal') return yield* this.#consume(open, step, request);
    const { type, data, isChecked } = open.gate?.answer ?? {};
    if (type && isRejection(step, type)) throw rejected(data);
    // A deploy may have added the schema since the gate opened.
    const checked =
      step.schema && !isChecked ? yield* this.#outputOf(open, step.schema, { data }) : { output: data };
    if (checked) return storedBy(gatePatch(step, type, checked.output, this.program.limits));
    if (open.gate?.answer?.receipt)
      this.parts.store.mailboxes.forgetReceipt(this.run.record, open.gate.answer.receipt);
    this.ledger.open.undecide(open);
    return undefined;
  }

  #isWithdrawn(open: OpenCall, { signal }: CallRequest): boolean {
    if (signal?.aborted && open.decision?.as !== 'withdrawn') this.ledger.open.withdraw(open);
    return open.decision?.as === 'withdrawn';
  }

  /** The loser of a race stays open, and would take the signal that was meant for the next pass. */
  #checkOnlyListener({ name }: Call, { match }: SignalStep): void {
    if (!this.ledger.open.hasListener(name, match)) return;
    const advice =
      'Give that one the option "timeout" in place of a race, or withdraw it through its option "signal".';
    throw new StepFailure('invalid_argument', `an earlier wait for this signal is still open. ${advice}`);
  }

  *#startChildren(
    call: Call,
    { child, inputs, cancelWithParent }: Omit<Request<'start'>, 'kind'>,
  ): Work<string[] | undefined> {
    const { registry, runs, peers, transitions } = this.parts;
    const { run, ledger } = this;
    const prefixOf = (slot: string, pass = run.record.context.pass): string =>
      childPrefix(run.record, `${ledger.stepName}\0${slot}`, pass);
    const taken = call.lineage?.children;
    const prefix = prefixOf(slotOf(call), call.lineage?.pass);
    const ids = inputs.map((_, index) => {
      const child = taken?.[index];
      return child ? childId(prefixOf(child[0], child[1]), child[2]) : childId(prefix, index);
    });
    // A replay finds them there already. They are made in order, but for those that it has taken over.
    const isThere = (index: number): boolean => runs.peek(ids[index] as string) !== undefined;
    const first = taken ? 0 : countWhile(ids.length, isThere);
    const count = taken ? ids.filter((_, index) => !isThere(index)).length : ids.length - first;
    if (count === 0) return ids;
    checkStarted({ run, program: this.program }, count);
    const program = childProgram(registry, child);
    const check = inputCheck(EMPTY_LAYER, program);
    const checked = function* (): Iterable<[string, Layer]> {
      for (let index = first; index < ids.length; index++) {
        // A salvage may have left a gap among them.
        if ((run.wasLoaded || taken) && isThere(index)) continue;
        const what = ids.length === 1 ? 'the input' : `the input for item ${index}`;
        yield [ids[index] as string, check(what, (inputs[index] as Layer).values)];
      }
    };
    const literals = literalIdsOf(typeof child === 'string' ? program.definition : child);
    const isDone = yield* peers.start(run, {
      program,
      inherited: EMPTY_LAYER,
      literals,
      inputs: checked(),
      cancelsWithParent: cancelWithParent,
    });
    run.record.startedChildren += count;
    transitions.touch(run);
    return isDone ? ids : undefined;
  }

  *#subscribe(
    call: Call,
    fetched: ListedDependencies,
    { startedAt, isAbortable, endsAt }: Pick<OpenCall, 'startedAt' | 'isAbortable' | 'endsAt'>,
  ): Work {
    const { store } = this.parts;
    const { open, progress } = this.ledger;
    const { record } = this.run;
    const listed = yield* withPinnedWinners(this.parts, this.run, fetched, call.key);
    if (progress.awaitedRuns === 0) record.seenOrder = store.head.order;
    const order = ++store.head.order;
    // With no tally, a crash leaves a row that accounts for its links, and the call begins again.
    const runs: OpenCall['runs'] = {
      number: record.waitCount,
      width: listed.ids.length,
      order,
      tally: undefined,
      seenOrder: 0,
    };
    const hasUndo = compensateOf(call) !== undefined;
    const wait = open.add(call, { startedAt, isAbortable, endsAt, hasUndo, runs });
    this.parts.transitions.touch(this.run);

    const tally = yield* asWork(new Linking(this.parts, this.run, listed, order, endsAt).count());
    open.listed(wait);
    this.parts.transitions.touch(this.run);
    runs.tally = tally;
    runs.seenOrder = store.head.order;
    open.setTimer(wait, endsAt);
    open.judge(wait);
  }

  *#list(call: Call, request: Request<'wait' | 'child'>): Work<ListedDependencies> {
    if (request.kind === 'child') {
      const { child, cancelWithParent } = request.step;
      const kept = pinnedChild(this.parts.store, this.run, call.key);
      const ids = kept
        ? [kept]
        : ((yield* this.#startChildren(call, {
            child,
            cancelWithParent,
            inputs: [request.input],
          })) as string[]);
      return { ids, names: undefined, mode: 'all', quorum: undefined, awaitsMissing: false };
    }
    const nothing = {
      state: EMPTY_LAYER,
      view: () => ({}),
      aliases: undefined,
      groups: [],
      literals: undefined,
    };
    return yield* asWork(readDependencies(request.step, { ...nothing, limits: this.program.limits }));
  }

  *#collect(open: OpenCall, step: WaitStep | ChildStep): Work<Ending | 'stale'> {
    const { parts } = this;
    const { record: waiter } = this.run;
    const { decision, runs } = open;
    const dependencies = parts.store.waits.ofCall(waiter, open) as Wait;
    const wait = {
      waiter,
      step,
      call: callKey(open),
      dependencies,
      tally: runs?.tally,
      seenOrder: runs?.seenOrder ?? 0,
    };
    if (decision?.cycle) throw deadlock(decision.cycle);
    if (decision?.as === 'timedOut' && step.onTimeout === 'fail') throw yield* timeoutOf(parts, wait);
    if (decision?.as === 'unmet') {
      const failure = yield* faultOf(parts, wait);
      if (failure) throw failure;
      return 'stale';
    }
    const gathered = yield* asWork(gatherResults(parts, wait, this.program.limits));
    if (gathered?.remaining.length)
      parts.peers.cancel(waiter.id, gathered.remaining, { unlessAwaited: true });
    return gathered ? storedBy(gathered.patch) : 'stale';
  }

  *#consume(open: OpenCall, step: SignalStep, request: CallRequest): Work<Ending | undefined> {
    const { mailboxes } = this.parts.store;
    const { record } = this.run;
    const signal = open.signal as NonNullable<OpenCall['signal']>;
    const number = signal.matched as number;
    const contents = mailboxes.contentsOf(record, number);
    const { data } = contents;
    const checked = step.schema ? yield* this.#outputOf(open, step.schema, contents) : { output: data };
    if (this.#isWithdrawn(open, request)) return WITHDRAWN;
    if (checked) {
      const value = unlikeTimeout(step, checked.output);
      consumeSignal(this.parts.store, this.run, { name: open.name, number }, callKey(open));
      return { ...valued(value), signal: step.schema || value !== data ? { number, data } : { number } };
    }
    signal.next = number + 1;
    const next = yield* this.ledger.open.earlySignal(open.name, signal);
    this.ledger.open.undecide(open);
    if (next) this.ledger.open.match(open, next);
    this.ledger.open.passOn({ name: open.name, number });
    return undefined;
  }

  /** Undefined if the data does not fit. */
  *#outputOf(
    open: OpenCall,
    schema: Schema,
    { data, forCall }: Contents,
  ): Work<{ output: unknown } | undefined> {
    const { registry, environment, scheduler } = this.parts;
    const isChecked =
      forCall && (forCall.call === callKey(open) || forCall.schema === registry.markOf(schema, environment));
    return isChecked ? forCall : yield* checkHeld(scheduler, schema, data, this.program.limits);
  }
}
