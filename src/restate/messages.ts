import { readRequest } from '../client/requests.js';
import { checkCanDoWithout } from '../engine/commands/doomed.js';
import { plant } from '../engine/commands/fork-seed.js';
import { type CommandWork, execute } from '../engine/commands/index.js';
import { fork } from '../engine/commands/rerun.js';
import type { Core } from '../engine/core.js';
import type { Environment } from '../engine/environment.js';
import type { RunCommand } from '../rules/commands.js';
import { unknownWorkflow } from '../rules/refusals.js';
import type { Registry } from '../rules/registry.js';
import type { Work } from '../rules/work.js';
import type { Store } from '../store/store.js';
import type { Effects, Ledger } from './ledger.js';
import { type Command, type Message, RESULT_POLL_MS, type Start, unwrap } from './protocol.js';
import type { RemoteExecutor } from './remote-executor.js';
import type { RemoteStragglers } from './remote-stragglers.js';
import type { Replicas } from './replicas.js';
import type { Watchers } from './watchers.js';

export interface TurnParts extends Core<RemoteExecutor> {
  readonly id: string;
  readonly store: Store;
  readonly registry: Registry;
  readonly environment: Environment;
  readonly ledger: Ledger;
  readonly effects: Effects;
  readonly replicas: Replicas;
  readonly watchers: Watchers;
  readonly followed: RemoteStragglers;
  suspect(): void;
}

/** What each message means for a run that has been restored. */
export function* handle(parts: TurnParts, message: Message): Work<unknown> {
  const { id, executor, transitions, catchUp, steering, peers, ledger, watchers, environment } = parts;
  const run = parts.runs.load(id);
  executor.restored();
  switch (message.type) {
    case 'start':
      return run ? undefined : start(parts, message);
    case 'watch': {
      const news = [
        { ...watchers.add(message.waiter, message.wait, run?.record), isReply: !message.isAgain },
      ];
      return void parts.effects.messages.push({ to: [message.waiter], message: { type: 'news', news } });
    }
    case 'unwatch':
      return watchers.remove(message.waiter);
    case 'news':
      for (const news of message.news) parts.replicas.take(news);
      return run && !ledger.wait?.unanswered ? transitions.advance(run) : undefined;
    case 'abandon': {
      watchers.remove(message.waiter);
      if (run === undefined || (message.unlessAwaited && ledger.watchers > 0)) return undefined;
      return peers.cancel(id, steering.cancel(run), { unlessAwaited: false });
    }
    case 'ended':
      parts.followed.reported(message.token, message.ending, environment.now());
      return message.ending && executor.ended(message.token, message.ending, environment.now());
    case 'late':
      return parts.followed.ended(message.token, message.ending);
    case 'wake':
      if (ledger.wakeAt === message.at) ledger.wakeAt = undefined;
      return void (yield* catchUp.load(id, environment.now()));
    case 'continue':
    case 'check':
    case 'gone':
      return undefined;
    case 'await':
      return void ledger.callers.push([message.awakeable, environment.now() + RESULT_POLL_MS]);
    default:
      return yield* command(parts, message);
  }
}

function* command(parts: TurnParts, sent: Command): CommandWork {
  const { id, store, registry, runs } = parts;
  const read = readRequest(sent, registry) as RunCommand;
  const record = runs.peek(id);
  const program = record && registry.get(record.workflow, record.version);
  if (read.type === 'fork') {
    // It exists already, so this only tells whose fork it is.
    if (sent.seed === undefined) return yield* fork(parts, read);
    const seed = unwrap(sent.seed);
    const { workflow, version } = seed.origin;
    if (registry.get(workflow, version) === undefined) throw unknownWorkflow(workflow);
    return plant(parts, seed, id);
  }
  if (read.type === 'retry' && record && program && sent.cancelledChildren)
    yield* checkCanDoWithout(parts, record, sent.cancelledChildren);
  if (read.type === 'retry' || read.type === 'rerun') parts.ledger.wasRetried = true;
  if (read.type !== 'rerun') return yield* apply(parts, read);
  if (program) store.plans.put(program.plan);
  return yield* apply(parts, { ...read, dryRun: sent.type === 'rerun' && sent.dryRun });
}

export function apply(parts: TurnParts, checked: RunCommand): CommandWork {
  return execute(parts, checked, parts.environment.now());
}

/** If only the parent's worker has the code, the child is blocked until one that has it comes along. */
function start({ id, store, registry, factory }: TurnParts, sent: Start): void {
  const { workflow, version, input, parentId, literals, firstStep } = sent;
  const program = registry.get(workflow, version);
  const { deadlineMs } = program?.definition ?? sent;
  const steps = firstStep ? [firstStep] : [];
  if (program === undefined)
    store.plans.put({ name: workflow, version, steps, compensateOnFailure: false, hasOnCancel: false });
  const inherited = factory.share(sent.inherited, 1);
  factory.create({ workflow, version, deadlineMs, literals, priority: 0, parentId, inherited }, id, input);
}
