// Dispatches runs until the store fails, in a process under some restriction, and reports what it saw.
import { execFileSync } from 'node:child_process';
import { open, openSync } from 'node:fs';
import { openEngine, workflow } from 'waitstate';

const { path, uid, maxFileBytes, pipe } = JSON.parse(process.argv[2]);
// Opening a named pipe holds a thread of libuv's pool until its other end is opened.
const parked = workflow('parked').step('hang', () => new Promise(() => pipe && open(pipe, () => {})));
const codeOf = (call) =>
  call.then(
    () => 'resolved',
    ({ code }) => code,
  );

async function write(engine) {
  const report = { acknowledged: [], events: [] };
  engine.on('error', ({ code }) => report.events.push(code));
  const pending = codeOf(engine.result(await engine.dispatch(parked, {}, { id: 'first' })));
  try {
    for (let id = 0; id < 1000; id++)
      report.acknowledged.push(await engine.dispatch(parked, { text: 'x'.repeat(20_000) }, { id }));
  } catch ({ code, message }) {
    Object.assign(report, {
      code,
      message,
      pending: await pending,
      later: await codeOf(engine.status('first')),
    });
  }
  if (pipe) openSync(pipe, 'r+');
  return { ...report, close: await codeOf(engine.close({ timeout: 0 })) };
}

if (maxFileBytes !== undefined) execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${maxFileBytes}`]);
if (uid !== undefined) process.setuid(uid);
const report = await openEngine({ path }).then(write, ({ code, message }) => ({ open: code, message }));
// LMDB prints the cause of a failed write, with no line end.
console.log(`\nreport ${JSON.stringify(report)}`);
