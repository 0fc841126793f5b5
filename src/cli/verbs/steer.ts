import type { Connection } from '../../contract/api.js';
import { quote } from '../../contract/text.js';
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
    priority: { value: 'n', help: 'Higher goes first. Default 0.' },
  },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    const options = { id: call.text('id'), priority: call.number('priority') };
    const input = (await readJson(call, 'input')) as object | undefined;
    call.progress(WAITING);
    const id = await connection.dispatch(call.operands[0] as string, input, options);
    const queued = call.wasQueued();
    return { json: { id, queued }, lines: [id], notes: queued ? [QUEUED] : [] };
  },
};

type Send = (connection: Connection, id: string, call: Call, data: unknown) => Promise<void>;

/** `done` reads "<done> run <id>." */
function steering(done: string, verb: Omit<Verb, 'run'>, send: Send): Verb {
  async function run(call: Call): Promise<Report> {
    const id = call.operands[0] as string;
    const connection = await call.connect();
    const data = await readJson(call, 'data');
    call.progress(WAITING);
    await send(connection, id, call, data);
    const queued = call.wasQueued();
    return { json: { id, queued }, lines: [queued ? QUEUED : `${done} run ${quote(id)}.`] };
  }
  return { operands: ['<id>'], writes: true, ...verb, run };
}

function answering(method: 'approve' | 'reject' | 'submitInput', done: string, summary: string): Verb {
  const step = { value: 'name', help: 'Refuse unless the run is at this gate.' };
  return steering(done, { summary, options: { ...MESSAGE_OPTIONS, step } }, (connection, id, call, data) =>
    connection[method](id, data, { step: call.text('step'), idempotencyKey: call.text('idempotency-key') }),
  );
}

export const approve = answering('approve', 'Approved', 'Say yes at an approval or a decision.');
export const reject = answering('reject', 'Rejected', 'Say no at an approval or a decision.');
export const submit = answering('submitInput', 'Answered', 'Answer a run that waits for input.');

export const signal = steering(
  'Signalled',
  { summary: 'Send a run a signal.', operands: ['<id>', '<name>'], options: MESSAGE_OPTIONS },
  (connection, id, call, data) =>
    connection.signal(id, call.operands[1] as string, data, { idempotencyKey: call.text('idempotency-key') }),
);

export const retry = steering(
  'Retried',
  {
    summary: 'Send a failed run back into the step that failed.',
    options: { dependencies: { help: 'First retry the failed runs upstream of it.' } },
  },
  (connection, id, call) => connection.retry(id, { dependencies: call.has('dependencies') }),
);

export const cancel = steering('Cancelled', { summary: 'Cancel a run.' }, (connection, id) =>
  connection.cancel(id),
);
export const pause = steering('Paused', { summary: 'Let a run start nothing new.' }, (connection, id) =>
  connection.pause(id),
);
export const resume = steering('Resumed', { summary: 'Let a paused run go on.' }, (connection, id) =>
  connection.resume(id),
);

/** `done` reads "<done> queue <name>." */
function steeringQueue(method: 'pauseQueue' | 'resumeQueue', done: string, summary: string): Verb {
  async function run(call: Call): Promise<Report> {
    const queue = call.operands[0] as string;
    const connection = await call.connect();
    call.progress(WAITING);
    await connection[method](queue);
    const queued = call.wasQueued();
    return { json: { queue, queued }, lines: [queued ? QUEUED : `${done} queue ${quote(queue)}.`] };
  }
  return { summary, operands: ['<name>'], writes: true, run };
}

export const pauseQueue = steeringQueue('pauseQueue', 'Paused', 'Let a queue start no more handlers.');
export const resumeQueue = steeringQueue('resumeQueue', 'Resumed', 'Let a paused queue go on.');
