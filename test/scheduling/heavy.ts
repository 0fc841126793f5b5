// The process whose heap is capped. It does one job on a store, and prints what came of it as JSON.
import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { openEngine, workflow } from 'waitstate';

const { job, count, calls, bytes = 0, dieAt, ...options } = JSON.parse(process.argv[2]);

/** Unlike a repeated string, this takes its whole length on the heap. */
const text = () => randomBytes(bytes / 2).toString('hex');

const SNAPSHOT_INTERVAL_MS = 100;

let started = 0;
async function read(state) {
  if (state.text.length !== bytes) throw new Error('The text is not whole.');
  if (++started === dieAt) process.kill(process.pid, 'SIGKILL');
  await new Promise(setImmediate);
}

const source = workflow('source')
  .waitForSignal('go')
  .step('write', () => ({ text: text() }));
const waiter = workflow('waiter').waitForWorkflow('on').step('read', read);
const parked = workflow('parked').waitForSignal('go').step('read', read);
const queued = workflow('queued').step('read', read, { queue: 'a' });
const stuck = workflow('queued').step('read', () => new Promise(() => {}), { queue: 'a' });
const keyed = () => workflow('keyed').step('read', read, { queue: 'a', queueKey: ({ text }) => text });

// It keeps none of its values.
const reader = workflow('reader').script('read', async ({ on }, run) => {
  for (let page = 0; page < calls; page++)
    if ((await run.step('the next page of many', text)).length !== bytes)
      throw new Error('The text is not whole.');
  await run.waitForWorkflow('source', on);
});

const open = (...workflows) => openEngine({ queues: { a: { concurrency: 200 } }, ...options, workflows });

/** Makes `total` calls, few enough at a time that their own arguments are no burden. */
async function inBatches(call, total = count) {
  const size = bytes > 10_000 ? 10 : 500;
  for (let from = 0; from < total; from += size)
    await Promise.all(Array.from({ length: Math.min(size, total - from) }, (_, index) => call(from + index)));
}

const fill = (engine, flow) =>
  inBatches((index) => engine.dispatch(flow, { text: text() }, { id: `run${index}` }));

/** Polls until `total` runs have this status or one has failed, and gives the counts. */
async function reach(engine, status, total = count) {
  for (;;) {
    const { runs } = await engine.stats();
    if (runs[status] >= total || runs.failed > 0) return runs;
    await setTimeout(10);
  }
}

/** Runs one batch after another to its end, and gives how much the heap grew for each run after a warm-up. */
async function growth(engine, dispatch) {
  let number = 0;
  async function heapAfter(total) {
    await inBatches(async () => engine.result(await dispatch(number++)), total);
    // Changed rows stay in memory until the journal is folded, as the first commit does after ten intervals.
    await setTimeout(11 * SNAPSHOT_INTERVAL_MS);
    await engine.result(await dispatch(number++));
    globalThis.gc();
    return process.memoryUsage().heapUsed;
  }
  const heaps = [await heapAfter(count / 2), await heapAfter(count), await heapAfter(count)];
  // A leak shows in each round, and code that the runtime compiles meanwhile in one.
  return { bytesPerRun: Math.min(heaps[1] - heaps[0], heaps[2] - heaps[1]) / count };
}

const JOBS = {
  async wake() {
    const engine = await open(source, waiter);
    const on = await engine.dispatch(source, {}, { id: 'source' });
    await inBatches((index) => engine.dispatch(waiter, { on }, { id: `run${index}` }));
    await engine.signal(on, 'go', undefined, { idempotencyKey: 'once' });
    return reach(engine, 'completed', count + 1);
  },
  async park() {
    const engine = await open(parked);
    await fill(engine, parked);
    return reach(engine, 'waiting_for_signal');
  },
  async signalAll() {
    const engine = await open(parked);
    await Promise.all(Array.from({ length: count }, (_, index) => engine.signal(`run${index}`, 'go')));
    return reach(engine, 'completed');
  },
  block: async () => reach(await open(), 'blocked'),
  unblock: async () => reach(await open(parked), 'waiting_for_signal'),
  async enqueue() {
    const engine = await open(stuck);
    await fill(engine, stuck);
    return reach(engine, 'running');
  },
  drain: async () => reach(await open(queued), 'completed'),
  async fanOut() {
    const parent = workflow('parent').startWorkflows('xs', queued, { input: () => ({ text: text() }) });
    const engine = await open(parent);
    await engine.dispatch(parent, { xs: Array.from({ length: count }, () => 0) });
    return reach(engine, 'completed', count + 1);
  },
  async parkScripts() {
    const engine = await open(source, reader);
    const on = await engine.dispatch(source, {}, { id: 'source' });
    await inBatches(() => engine.dispatch(reader, { on }));
    return reach(engine, 'waiting_for_workflows');
  },
  async wakeScripts() {
    const engine = await open(source, reader);
    await engine.signal('source', 'go');
    return reach(engine, 'completed', count + 1);
  },
  async risingPriorities() {
    const engine = await open(queued);
    return growth(engine, (priority) => engine.dispatch(queued, { text: text() }, { priority }));
  },
  async newKeys() {
    const engine = await open(keyed());
    return growth(engine, () => engine.dispatch('keyed', { text: text() }));
  },
};

process.stdout.write(JSON.stringify(await JOBS[job]()), () => process.exit(0));
