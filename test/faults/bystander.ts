// Connects to a store from a process or a thread, and makes the calls that its parent names.
import { parentPort, workerData } from 'node:worker_threads';
import { connect } from 'waitstate';

const connection = await connect({ path: workerData ?? JSON.parse(process.argv[2]).path });
const send = (message) => (parentPort ? parentPort.postMessage(message) : process.send(message));

(parentPort ?? process).on('message', ([call, ...args]) =>
  connection[call](...args).then(
    (value) => send({ value }),
    ({ message }) => send({ error: message }),
  ),
);
send({});
