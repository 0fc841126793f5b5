import * as restate from '@restatedev/restate-sdk';
import { sourceOf } from '../connect/reader.js';
import { isFinished } from '../contract/statuses.js';
import { unknownRun } from '../rules/refusals.js';
import { VERBATIM } from '../state/codecs.js';
import { Store } from '../store/store.js';
import { resultOf } from '../views/result.js';
import { Activation } from './activation.js';
import { adopt, runCall, runTask } from './handlers.js';
import { packed } from './journal.js';
import { type Probe, probe } from './liveness.js';
import type { Piece } from './pieces.js';
import {
  type Answer,
  answerOf,
  handlersService,
  type Message,
  RESULT_POLL_MS,
  type Read,
  type Reply,
  runsService,
  type Task,
} from './protocol.js';
import { read } from './reads.js';
import type { Runner, TaskId } from './runner.js';
import { deliver, type Relayed } from './sending.js';
import type { Setup } from './setup.js';
import type { Shards } from './shards.js';
import { StoredRun } from './stored-run.js';

const { exclusive, shared } = restate.handlers.object;

const OPTIONS: restate.ServiceOptions = {
  // A run has its timeline, and a second record of it would only cost disk.
  journalRetention: 0,
  // Restate's default is to pause an invocation after 70 attempts, which would hang its run in silence.
  retryPolicy: { maxAttempts: 2 ** 31 - 1, initialInterval: 50, maxInterval: 5000 },
};

const LONGEST_HANDLER = { days: 30 };

type Endpoint = ReturnType<typeof restate.createEndpointHandler>;

export function createEndpoint(setup: Setup, runner: Runner, identityKeys: string[] | undefined): Endpoint {
  const services = [runsObject(setup, runner), handlers(setup, runner)];
  // Restate shows why an invocation is failing, and the library prints nothing.
  return restate.createEndpointHandler({ services, identityKeys, logger: () => {} });
}

function runsObject(setup: Setup, runner: Runner): restate.VirtualObjectDefinition<string, unknown> {
  const activate = (options: restate.ObjectHandlerOpts<Message, Reply>) =>
    exclusive({ input: packed<Message>(), output: packed<Reply>(), ...options }, (context, message) =>
      Activation.run(context, setup, runner, message, !options.ingressPrivate),
    );
  const reading = { input: packed<Read>(), output: packed<Answer | Piece>() };
  return restate.object({
    name: runsService(setup.name),
    options: { ...OPTIONS, enableLazyState: true },
    handlers: {
      // These two are given all the state at once, which saves a round trip. They are only for a run that is sure to be
      // new, since the state of another may not fit in a message.
      dispatch: activate({ enableLazyState: false }),
      start: activate({ enableLazyState: false, ingressPrivate: true }),
      command: activate({}),
      deliver: activate({ ingressPrivate: true }),
      query: shared(reading, (context, query) => read(context, setup, query, false)),
      /** Comes after whatever is already on its way to the run, such as the message that creates it. */
      queryInTurn: exclusive(reading, (context, query) => read(context, setup, query, true)),
      runCall: shared(
        {
          input: packed<Task>(),
          output: restate.serde.empty,
          ingressPrivate: true,
          inactivityTimeout: LONGEST_HANDLER,
        },
        (context, task) => runCall(context, setup, runner, task),
      ),
      result: shared({ input: packed<undefined>(), output: packed<Answer | undefined>() }, (context) =>
        result(context, setup),
      ),
    },
  });
}

function handlers(setup: Setup, runner: Runner): restate.ServiceDefinition<string, unknown> {
  const taking = <Input>(handle: (context: restate.Context, input: Input) => Promise<void>) =>
    restate.handlers.handler({ input: packed<Input>(), output: restate.serde.empty }, handle);
  return restate.service({
    name: handlersService(setup.name),
    options: { ...OPTIONS, ingressPrivate: true, inactivityTimeout: LONGEST_HANDLER },
    handlers: {
      run: taking<Task>((context, task) => runTask(context, setup, runner, task)),
      adopt: taking<TaskId>((context, task) => adopt(context, setup, runner, task)),
      probe: taking<Probe>((context, tasks) => probe(context, setup, tasks)),
      relay: taking<Relayed>(async (context, { id, message, delayMs }) =>
        deliver(context, setup, id, message, delayMs),
      ),
    },
  });
}

/** Undefined if the run is still unfinished after a while. */
async function result(context: restate.ObjectSharedContext, setup: Setup): Promise<Answer | undefined> {
  const stored = await StoredRun.read(context);
  const { id } = stored;
  const resultIn = (shards: Shards): unknown => {
    const source = sourceOf(new Store(shards), VERBATIM);
    const record = source.peek(id);
    if (record === undefined) return unknownRun(id);
    return isFinished(record.status) ? resultOf(source, record) : undefined;
  };
  const known = await stored.view(resultIn, () => undefined);
  if (known !== undefined) return answerOf(known);
  const { id: awakeable, promise } = context.awakeable(packed<Answer>());
  deliver(context, setup, id, { type: 'await', awakeable });
  return restate.RestatePromise.race([promise, context.sleep(RESULT_POLL_MS).map(() => undefined)]);
}
