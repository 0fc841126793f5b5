import assert from 'node:assert/strict';
import { FlowProducer, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import {
  AGENT_CALLS,
  aboveParents,
  dependencyHandler,
  digest,
  increment,
  modelCall,
  total,
  waiterHandler,
} from '../harness/handlers.js';
import { concurrently, countdown, range } from '../harness/measure.js';
import { findProgram, freePort, HOST, launch } from '../harness/servers.js';
import { versionAt } from '../harness/versions.js';

export const about = { title: 'BullMQ on Redis', role: 'peer', counts: { A: 10_000, C: 100, D: 200 } };

const QUEUE = 'bench';
const SYNCED = { appendonly: 'yes', appendfsync: 'always', 'no-appendfsync-on-rewrite': 'no' };
const BUSY = { concurrency: 50, workers: 1, autoPipelining: true };
const IDLE = { concurrency: 1, workers: 1, autoPipelining: false };
// `chain` is 'steps', one job that saves its progress after each step, or 'flow', three nested jobs.
const SETTINGS = {
  A: { ...BUSY, chain: 'steps', batch: 100, producers: 2 },
  B: BUSY,
  C: IDLE,
  D: { ...IDLE, chain: 'steps' },
  E: BUSY,
  F: { ...BUSY, concurrency: 200 },
};

const BUSY_ALTERNATIVES = [
  { concurrency: 20 },
  { concurrency: 200 },
  { workers: 4 },
  { autoPipelining: false },
];
export const alternatives = {
  A: [...BUSY_ALTERNATIVES, { batch: 1000 }, { chain: 'flow' }],
  B: BUSY_ALTERNATIVES,
  C: [{ concurrency: 10 }],
  D: [{ concurrency: 10 }, { chain: 'flow' }],
  E: BUSY_ALTERNATIVES,
  F: [{ workers: 4, concurrency: 50 }, { autoPipelining: false }],
};

export const check = () => findProgram('redis-server', 'REDIS_BIN');

export async function startServer(directory) {
  const port = await freePort();
  const config = { bind: HOST, port, dir: directory, save: '', 'auto-aof-rewrite-percentage': 0, ...SYNCED };
  const args = Object.entries(config).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  return { address: { host: HOST, port }, stop: await launch(check(), args, { ready: 'Ready to accept' }) };
}

const outputsBelow = async (job) => Object.values(await job.getChildrenValues());

// A flow's child has one parent, so a graph is counted down by hand. Sets and job ids make it safe to repeat.
const FINISH_NODE = `
  local ready = {}
  for _, child in ipairs(redis.call('SMEMBERS', 'children:' .. ARGV[1])) do
    redis.call('SREM', 'pending:' .. child, ARGV[1])
    redis.call('HSET', 'inputs:' .. child, ARGV[1], ARGV[2])
    if redis.call('EXISTS', 'pending:' .. child) == 0 then
      table.insert(ready, { child, redis.call('HVALS', 'inputs:' .. child) })
    end
  end
  return ready`;

const nodeJob = (id, values) => ({ name: 'node', data: { values }, opts: { jobId: id } });

const HANDLERS = {
  async node(job, { redis, queue }) {
    const output = aboveParents(job.data.values.map((value) => ({ value: Number(value) })));
    const ready = await redis.finishNode(job.id, output.value);
    if (ready.length > 0) await queue.addBulk(ready.map(([id, values]) => nodeJob(id, values)));
    return output;
  },
  async agent(job, { redis }) {
    const key = `replies:${job.id}`;
    const replies = (await redis.lrange(key, 0, -1)).map((saved) => JSON.parse(saved));
    while (replies.length < AGENT_CALLS) {
      const reply = await modelCall(replies.length);
      await redis.rpush(key, JSON.stringify(reply));
      replies.push(reply);
    }
    return digest(replies);
  },
  async steps(job) {
    while (job.data.step < 2) await job.updateData({ ...increment(job.data), step: job.data.step + 1 });
    return increment(job.data);
  },
  first: (job) => increment(job.data),
  next: async (job) => increment((await outputsBelow(job))[0]),
  total: async (job) => total(await outputsBelow(job)),
  dependency: (job) => dependencyHandler(job.data),
  waiter: async (job) => waiterHandler((await outputsBelow(job))[0]),
};

const node = (name, data, children) => ({ name, queueName: QUEUE, data, children });

const CHAINS = {
  steps: (input) => node('steps', { ...input, step: 0 }),
  flow: (input) => node('next', {}, [node('next', {}, [node('first', input)])]),
};

export async function open({ address, workload, tuning }) {
  const settings = { ...SETTINGS[workload], ...tuning };
  const connection = {
    ...address,
    maxRetriesPerRequest: null,
    enableAutoPipelining: settings.autoPipelining,
  };
  const redis = new Redis(connection);
  for (const [name, value] of Object.entries(SYNCED))
    assert.equal((await redis.config('GET', name))[1], value);
  const [, redisVersion] = (await redis.info('server')).match(/redis_version:(\S+)/);

  redis.defineCommand('finishNode', { numberOfKeys: 0, lua: FINISH_NODE });
  const queue = new Queue(QUEUE, { connection });
  const flows = new FlowProducer({ connection });
  // A worker reports a job once Redis has saved its result, and sooner than QueueEvents would.
  let onFinished;
  const workers = range(settings.workers).map(() =>
    new Worker(QUEUE, async (job) => HANDLERS[job.name](job, { redis, queue }), {
      connection,
      concurrency: settings.concurrency,
    })
      .on('completed', (job, output) => job.parentKey || onFinished(output))
      .on('failed', (_, error) => assert.ifError(error)),
  );
  await Promise.all([queue, flows, ...workers].map((client) => client.waitUntilReady()));

  const add = async (trees) =>
    trees[0].children ? (await flows.addBulk(trees)).map(({ job }) => job) : queue.addBulk(trees);
  async function run(tree) {
    const finished = new Promise((resolve) => {
      onFinished = resolve;
    });
    await (tree.children ? flows.add(tree) : queue.add(tree.name, tree.data));
    return finished;
  }

  return {
    versions: {
      bullmq: versionAt('bench/node_modules/bullmq'),
      ioredis: versionAt('bench/node_modules/ioredis'),
      redis: redisVersion,
    },
    settings: { ...settings, ...SYNCED },
    async runMany(count) {
      const { tick, done } = countdown(count);
      onFinished = tick;
      const { batch, chain, producers } = settings;
      const ids = new Array(count);
      const addBatch = async (number) => {
        const values = range(Math.min(batch, count - number * batch)).map(
          (offset) => number * batch + offset,
        );
        const jobs = await add(values.map((value) => CHAINS[chain]({ value })));
        for (const [offset, { id }] of jobs.entries()) ids[values[offset]] = id;
      };
      await concurrently(Math.ceil(count / batch), addBatch, producers);
      await done;
      return async (index) => (await queue.getJob(ids[index])).returnvalue;
    },
    fanOut(count) {
      const children = range(count).map((value) => node('first', { value }));
      return run(node('total', {}, children));
    },
    handOff: (input) => run(node('waiter', {}, [node('dependency', input)])),
    runOne: (input) => run(CHAINS[settings.chain](input)),
    async runGraph(nodes) {
      const { tick, done } = countdown(nodes.length);
      onFinished = tick;
      const edges = redis.multi();
      for (const { id, parents } of nodes) {
        if (parents.length > 0) edges.sadd(`pending:${id}`, parents);
        for (const parent of parents) edges.sadd(`children:${parent}`, id);
      }
      await edges.exec();
      await queue.addBulk(nodes.flatMap(({ id, parents }) => (parents.length > 0 ? [] : nodeJob(id, []))));
      await done;
      return async (id) => (await queue.getJob(id)).returnvalue;
    },
    async runAgents(count) {
      const { tick, done } = countdown(count);
      const outputs = [];
      onFinished = (output) => tick(outputs.push(output));
      await queue.addBulk(range(count).map(() => ({ name: 'agent', data: {} })));
      await done;
      return outputs;
    },
    async close() {
      await Promise.all([...workers, queue, flows].map((client) => client.close()));
      await redis.quit();
    },
  };
}
