import { needAt } from '../../machines/position.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { quote } from '../contract/text.js';
import type { Command, DispatchCommand, DispatchManyCommand, RerunCommand } from '../rules/commands.js';
import { aboutEntry } from '../rules/entries.js';
import { ANSWERS } from '../rules/gates.js';
import { gateIdOf } from '../rules/identity.js';
import {
  alreadyFinished,
  ambiguousAnswer,
  compensated,
  isRefusal,
  neverBegan,
  notFailed,
  notWaiting,
  unknownQueue,
  unknownRun,
} from '../rules/refusals.js';
import { unknownSchedule } from '../rules/schedules/commands.js';
import { gatesFitting } from '../rules/script/calls.js';
import { mayCompensate } from '../rules/status.js';
import { type Claimant, claimantOf, conflictOver } from '../rules/taken-ids.js';
import { drain, type Work } from '../rules/work.js';
import { BUILT_IN_CODECS } from '../state/codecs.js';
import type { Request } from '../store/inbox.js';
import { isRevival } from '../store/intents.js';
import { prefixOf } from '../store/ready.js';
import { type RunRecord, wasRefused } from '../store/run-record.js';
import type { Store } from '../store/store.js';
import { planSingleRerun } from '../views/single-rerun.js';
import type { RunSource } from '../views/source.js';
import { NO_CODE, planRerun, wayBackTo } from '../views/way-back.js';
import { QueuedIds } from './queued-ids.js';

/** The commands that no engine has applied yet, oldest first. Their fields are unchecked. */
export function queuedCommands(store: Store, unwritten: Iterable<Request> = []): Command[] {
  return [...Array.from(store.inbox.keys(), (key) => requestAt(store, key)), ...unwritten].filter(isCommand);
}

export function requestAt({ inbox }: Store, key: string): Request | undefined {
  try {
    return inbox.get(key) as Request | undefined;
  } catch {
    // The next engine reports a damaged row, and drops it.
    return undefined;
  }
}

function isCommand(request: Request | undefined): request is Command {
  return Boolean(request) && request?.type !== 'prune';
}

/** A name for what a command may create, or bring back once it has finished. */
function revivalBy(request: Request | undefined): string | undefined {
  if (request?.type === 'dispatchMany' || request?.type === 'backfill') return 'dispatch';
  if (request?.type === 'retryMany') return 'retry';
  if (request?.type === 'rerunMany') return 'rerun';
  if (request?.type === 'retry' && (request.dependencies || request.dependents)) return 'retry';
  if (request?.type === 'rerun' && request.dependents) return 'rerun';
  if (request?.type === 'compensate') return `retry ${request.id}`;
  if (request?.type === 'fork') return `dispatch ${request.forkId}`;
  return request?.type === 'retry' || request?.type === 'rerun' || request?.type === 'dispatch'
    ? `${request.type} ${request.id}`
    : undefined;
}

/** Those of such names that would concern this run. */
function revivalsOf(id: string, run: RunRecord | undefined): string[] {
  if (run === undefined) return [`dispatch ${id}`, 'dispatch'];
  const reruns = isFinished(run.status) ? [`rerun ${id}`, 'rerun'] : [];
  return run.status === 'failed' ? [`retry ${id}`, 'retry', ...reruns] : reruns;
}

/** What may yet start a run or bring it back, as of one commit. Each list is read once, and only if it is asked for. */
export class Revivals {
  /** How long that has taken. */
  readingMs = 0;
  #queued: Set<string | undefined> | undefined;
  #underWay: Set<string | undefined> | undefined;

  constructor(
    private readonly store: Store,
    private readonly unwritten: Iterable<Request>,
  ) {}

  isQueued(id: string, run: RunRecord | undefined): boolean {
    return revivalsOf(id, run).some((revival) => {
      this.#queued ??= this.#read(() => queuedCommands(this.store, this.unwritten).map(revivalBy));
      return this.#queued.has(revival);
    });
  }

  /** By a retry or a rerun that has been applied, and whose sweep has yet to reach it. */
  isUnderWay(id: string): boolean {
    this.#underWay ??= this.#read(() =>
      [...this.store.intents.all()].flatMap(([, intent]) => (isRevival(intent) ? intent.ids : [])),
    );
    return this.#underWay.has(id);
  }

  #read(list: () => (string | undefined)[]): Set<string | undefined> {
    const startedAt = performance.now();
    const names = new Set(list());
    this.readingMs += performance.now() - startedAt;
    return names;
  }
}

/** Whether a call that has been applied may yet create a run with this id. */
export function mayBeExpected({ schedules, batches }: Store, id: string): boolean {
  return schedules.isPromised(id) || batches.all().some(([, { isSealed }]) => isSealed);
}

/** Checks one connection's commands while there is no engine to ask. */
export class Backlog {
  /** No other dispatch can have their ids, so the inbox is not read for them. */
  readonly withNewIds = new WeakSet<DispatchCommand>();
  /** Where revivals were seen in the inbox, so that a burst of commands does not read all of it for each. */
  readonly #keys = new Map<string, string>();
  readonly #ids: QueuedIds;

  constructor(private readonly unwritten: ReadonlySet<Request>) {
    this.#ids = new QueuedIds(unwritten);
  }

  /** Throws what the next engine would, unless a command ahead of this one may change that. */
  check(store: Store, command: Command): void {
    if (command.type === 'dispatch' || command.type === 'dispatchMany') {
      this.#checkDispatches(store, command);
      return;
    }
    const refusal = refusalOf(store, command);
    if (refusal === undefined) return;
    if (command.id === undefined) throw refusal;
    const id = command.id as string;
    const run = store.runs.get(id);
    if (run === undefined && mayBeExpected(store, id)) return;
    // Any command, to any run, may move an unfinished one on.
    const mayChange =
      run && !isFinished(run.status) ? this.#hasCommands(store) : this.#holds(store, revivalsOf(id, run));
    if (!mayChange) throw refusal;
  }

  /** An engine is emptying the inbox. */
  forget(): void {
    this.#keys.clear();
    this.#ids.forget();
  }

  #checkDispatches(store: Store, command: DispatchCommand | DispatchManyCommand): void {
    const entries = command.type === 'dispatch' ? [command] : [...command.entries];
    if (entries.some((entry) => !this.withNewIds.has(entry))) this.#ids.catchUp(store);
    const fresh = new Map<string, Claimant>();
    const refusalOfOne = (entry: DispatchCommand): WaitstateError | undefined => {
      const { workflow, version } = entry;
      const id = entry.id as string;
      const owner =
        fresh.get(id) ?? store.states.ownerOfId(store.runs.get(id)) ?? this.#ids.ownerOf(store, id);
      if (owner) return conflictOver(id, owner, claimantOf(entry));
      if (!this.withNewIds.has(entry)) fresh.set(id, claimantOf(entry));
      // A definition may come with the next deploy, but a bare name that is new is most likely mistyped.
      return version === undefined && !store.plans.latest(workflow) ? neverRegistered(workflow) : undefined;
    };
    for (const [index, entry] of entries.entries()) {
      const refusal = refusalOfOne(entry);
      if (refusal) throw command.type === 'dispatch' ? refusal : aboutEntry(index, refusal);
    }
    this.#ids.take(fresh, command);
  }

  #hasCommands(store: Store): boolean {
    for (const request of this.unwritten) if (isCommand(request)) return true;
    for (const key of store.inbox.keys()) if (isCommand(requestAt(store, key))) return true;
    return false;
  }

  #holds(store: Store, revivals: readonly string[]): boolean {
    if (revivals.length === 0) return false;
    const isSeen = (): boolean =>
      revivals.some(
        (revival) => this.#keys.has(revival) && store.inbox.has(this.#keys.get(revival) as string),
      );
    if (isSeen()) return true;
    for (const request of this.unwritten) if (revivals.includes(revivalBy(request) as string)) return true;
    for (const key of store.inbox.keys({ reverse: true })) {
      const revival = revivalBy(requestAt(store, key));
      if (revival === undefined) continue;
      // From here on the rows have been read before, but for any that a slower sender put among them.
      if (this.#keys.get(revival) === key && isSeen()) return true;
      this.#keys.set(revival, key);
    }
    return isSeen();
  }
}

function refusalOf(
  store: Store,
  command: Exclude<Command, DispatchCommand | DispatchManyCommand>,
): WaitstateError | undefined {
  const { runs, plans, mailboxes, ready } = store;
  if ('filter' in command) return undefined;
  if ('schedule' in command)
    return store.schedules.get(command.schedule)?.isDeclared ? undefined : unknownSchedule(command.schedule);
  if ('queue' in command) {
    const isKnown = ready.summaries.get(prefixOf(command.queue))?.isDeclared;
    return isKnown ? undefined : unknownQueue(command.queue);
  }
  const id = command.id as string;
  const run = runs.get(id);
  if (run === undefined) return unknownRun(id);
  if (command.type === 'cancelTree') return undefined;
  if (mailboxes.hasReceipt(run, command)) return undefined;
  if (command.type === 'compensate') return mayCompensate(run) ? undefined : notFailed(run, 'compensated');
  const source = { store, decoder: BUILT_IN_CODECS.lenient, peek: (one: string) => runs.get(one) };
  if (command.type === 'rerun') return refusalIn(planRerun(source, NO_CODE, command));
  if (command.type === 'fork') return refusalIn(wayBackTo(source, NO_CODE, run, command.from));
  if (command.type === 'retry') {
    if (run.status !== 'failed') return notFailed(run);
    if (wasRefused(run)) return neverBegan(id);
    return run.wasCompensated ? compensated(id) : undefined;
  }
  if (!('step' in command)) return isFinished(run.status) ? alreadyFinished(run) : undefined;
  if (run.kind === 'script' && !isFinished(run.status)) {
    const gates = gatesFitting([...store.calls.openOf(run)], command);
    if (gates.length > 1) return ambiguousAnswer(id, command.type, gates);
    return gates.length === 1 ? undefined : notWaiting(run, command.type, command.gateId ?? command.step);
  }
  if (command.gateId !== undefined && command.gateId !== gateIdOf(run.nonce, run.gateCount))
    return notWaiting(run, command.type, command.gateId);
  const step = needAt(run) === 'awaitAnswer' ? plans.stepOf(run) : undefined;
  const isTaken = step?.kind === 'gate' && ANSWERS[step.gate].includes(command.type);
  return isTaken && (command.step ?? run.step) === run.step
    ? undefined
    : notWaiting(run, command.type, command.step);
}

/** Throws what an engine would, as far as that can be told without the workflows' code. */
export function plannedRerun(source: RunSource, command: RerunCommand): { ids: string[] } {
  const run = source.peek(command.id);
  if (run && source.store.mailboxes.hasReceipt(run, command)) return { ids: [] };
  return { ids: drain(planSingleRerun(source, NO_CODE, command)).ids };
}

/** The same for a rerun that has been let through, since a command ahead of it may make it fit. */
export function likelyRerun(source: RunSource, command: RerunCommand): { ids: string[] } | undefined {
  try {
    return plannedRerun(source, command);
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

function refusalIn(check: Work<unknown>): WaitstateError | undefined {
  try {
    return void drain(check);
  } catch (error) {
    if (isRefusal(error)) return error;
    throw error;
  }
}

function neverRegistered(workflow: string): WaitstateError {
  const problem = `No engine has ever registered a workflow named ${quote(workflow)} in this store.`;
  return new WaitstateError('unknown_workflow', `${problem} Check the name.`);
}
