import type { Connection, DispatchOptions } from '../../contract/api.js';
import { quote } from '../../contract/text.js';
import {
  hasHadKey,
  hasNothingToCancel,
  isDispatched,
  isGivenUp,
  isNotPaused,
  isPaused,
  isQueuePaused,
  type NoChange,
  unchanged,
  whyNoChange,
} from '../../operator/no-change.js';
import { readTags, TAG_OPTION } from '../filters.js';
import { jsonOption, readJson } from '../json.js';
import type { Call, Report, Verb } from '../verb.js';

export const WAITING = 'Waiting for the engine';
export const QUEUED = 'Queued only: no engine has the store open. The next to open it applies the command.';

const MESSAGE_OPTIONS = {
  data: jsonOption('Its data'),
  'idempotency-key': { value: 'key', help: 'A second command with this key does nothing.' },
};

export const dispatch: Verb = {
  summary: 'Start a run, and print its id.',
  operands: ['<workflow>'],
  options: {
    input: jsonOption('Its input'),
    id: { value: 'id', help: 'Choose its id. A second dispatch with this id starts nothing.' },
    'if-exists': { value: 'ignore', help: 'Accept a run that has the id, even with another input.' },
    priority: { value: 'n', help: 'Higher goes first. Default 0.' },
    tag: { ...TAG_OPTION, help: 'A tag to find it by. Repeat it for more.' },
  },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    const ifExists = call.text('if-exists') as DispatchOptions['ifExists'];
    const options = {
      id: call.text('id'),
      ifExists,
      priority: call.number('priority'),
      tags: readTags(call),
    };
    const input = (await readJson(call, 'input')) as object | undefined;
    const reason = whyNoChange(connection, {}, options.id, isDispatched);
    call.progress(WAITING);
    const id = await connection.dispatch(call.operands[0] as string, input, options);
    const queued = call.wasQueued();
    if (reason) return { json: { id, queued }, lines: [id], notes: [unchanged('run', id, reason)] };
    return { json: { id, queued }, lines: [id], notes: queued ? [QUEUED] : [] };
  },
};

type Send = (connection: Connection, id: string, call: Call, data: unknown) => Promise<void>;

/** `done` reads "<done> run <id>." */
function steering(
  done: string,
  { noChange, ...verb }: Omit<Verb, 'run'> & { noChange?: NoChange },
  send: Send,
): Verb {
  async function run(call: Call): Promise<Report> {
    const id = call.operands[0] as string;
    const connection = await call.connect();
    const data = await readJson(call, 'data');
    const given = {
      name: call.operands[1],
      idempotencyKey: call.text('idempotency-key'),
      descendants: call.has('descendants'),
    };
    const reason = whyNoChange(connection, given, id, noChange);
    call.progress(WAITING);
    await send(connection, id, call, data);
    const queued = call.wasQueued();
    // With no engine, a command that is queued ahead of this one may change the run first.
    if (reason && !queued) return { json: { id, queued }, lines: [unchanged('run', id, reason)] };
    return {
      json: { id, queued },
      lines: [
        queued
          ? QUEUED
          : `${done} ${call.has('descendants') ? 'all that was unfinished in and below ' : ''}run ${quote(id)}.`,
      ],
    };
  }
  return { operands: ['<id>'], writes: true, ...verb, run };
}

function answering(method: 'approve' | 'reject' | 'submitInput', done: string, summary: string): Verb {
  const options = {
    ...MESSAGE_OPTIONS,
    step: {
      value: 'name',
      help: "Refuse unless the run is at this gate. In a script, it is the call's name.",
    },
    'gate-id': {
      value: 'id',
      help: 'Refuse unless this opening of the gate, as status shows it, is still open.',
    },
  };
  return steering(done, { summary, options, noChange: hasHadKey(method) }, (connection, id, call, data) =>
    connection[method](id, data, {
      step: call.text('step'),
      gateId: call.text('gate-id'),
      idempotencyKey: call.text('idempotency-key'),
    }).catch(withFlags),
  );
}

/** The engine's refusal of an answer that fits several gates names the options of its own call. */
function withFlags(error: Error): never {
  error.message = error.message.replace(
    /the option "step" or "gateId"\.$/,
    '--step or --gate-id, which status shows.',
  );
  throw error;
}

export const approve = answering('approve', 'Approved', 'Say yes at an approval or a decision.');
export const reject = answering('reject', 'Rejected', 'Say no at an approval or a decision.');
export const submit = answering('submitInput', 'Answered', 'Answer a run that waits for input.');

export const signal = steering(
  'Signalled',
  {
    summary: 'Send a run a signal.',
    operands: ['<id>', '<name>'],
    options: MESSAGE_OPTIONS,
    noChange: hasHadKey('signal'),
  },
  (connection, id, call, data) =>
    connection.signal(id, call.operands[1] as string, data, { idempotencyKey: call.text('idempotency-key') }),
);

export const retry = steering(
  'Retried',
  {
    summary: 'Send a failed run back into the step that failed.',
    options: {
      dependencies: { help: 'First retry the failed runs upstream of it.' },
      dependents: { help: 'Also retry the runs downstream that failed because of it.' },
    },
  },
  (connection, id, call) =>
    connection.retry(id, { dependencies: call.has('dependencies'), dependents: call.has('dependents') }),
);

export const compensate = steering(
  'Gave up on',
  { summary: 'Give up on a failed run, and undo its steps.', noChange: isGivenUp },
  (connection, id) => connection.compensate(id),
);

export const cancel = steering(
  'Cancelled',
  {
    summary: 'Cancel a run.',
    options: { descendants: { help: 'Also cancel the unfinished runs below it, even if it has finished.' } },
    noChange: hasNothingToCancel,
  },
  (connection, id, call) => connection.cancel(id, { descendants: call.has('descendants') }),
);
export const pause = steering(
  'Paused',
  { summary: 'Let a run start nothing new.', noChange: isPaused },
  (connection, id) => connection.pause(id),
);
export const resume = steering(
  'Resumed',
  { summary: 'Let a paused run go on.', noChange: isNotPaused },
  (connection, id) => connection.resume(id),
);

/** `done` reads "<done> queue <name>." */
function steeringQueue(method: 'pauseQueue' | 'resumeQueue', done: string, summary: string): Verb {
  async function run(call: Call): Promise<Report> {
    const queue = call.operands[0] as string;
    const connection = await call.connect();
    const wasPaused = isQueuePaused(connection, queue);
    call.progress(WAITING);
    await connection[method](queue);
    const queued = call.wasQueued();
    if (!queued && wasPaused === (method === 'pauseQueue')) {
      const reason = wasPaused ? 'is paused already' : 'is not paused';
      return { json: { queue, queued }, lines: [unchanged('queue', queue, reason)] };
    }
    return { json: { queue, queued }, lines: [queued ? QUEUED : `${done} queue ${quote(queue)}.`] };
  }
  return { summary, operands: ['<name>'], writes: true, run };
}

export const pauseQueue = steeringQueue('pauseQueue', 'Paused', 'Let a queue start no more handlers.');
export const resumeQueue = steeringQueue('resumeQueue', 'Resumed', 'Let a paused queue go on.');
