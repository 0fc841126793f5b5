import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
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
import { concurrently, range } from '../harness/measure.js';
import { findProgram, freePort, HOST, launch } from '../harness/servers.js';
import { versionAt } from '../harness/versions.js';

export const about = { title: 'DBOS on PostgreSQL', role: 'peer', counts: { A: 1000, C: 50, D: 100 } };

const SYNCED = { fsync: 'on', synchronous_commit: 'on' };
const SERVER = { ...SYNCED, shared_buffers: '512MB', max_wal_size: '4GB' };
// `wait` is 'child', awaiting a child workflow, or 'message', by send and recv.
const SETTINGS = {
  A: { poolSize: 10, callers: 100 },
  B: { poolSize: 10 },
  C: { poolSize: 10, wait: 'child' },
  D: { poolSize: 10 },
  E: { poolSize: 10, callers: 100, pollingIntervalMs: 1000 },
  F: { poolSize: 10 },
};

export const alternatives = {
  A: [{ poolSize: 4 }, { poolSize: 30 }, { callers: 20 }, { callers: 1000 }],
  B: [{ poolSize: 4 }, { poolSize: 30 }],
  C: [{ wait: 'message' }],
  E: [{ pollingIntervalMs: 250 }, { pollingIntervalMs: 3000 }],
  F: [{ poolSize: 4 }, { poolSize: 30 }],
};

const program = (name) => findProgram(name, 'POSTGRES_BIN');
export const check = () => ['initdb', 'postgres'].map(program);

/** PostgreSQL refuses to run as root. */
function unprivileged(directory) {
  if (process.getuid?.() !== 0) return {};
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(directory, uid, gid);
  return { uid, gid };
}

export async function startServer(directory) {
  const options = { cwd: directory, ...unprivileged(directory) };
  const password = randomUUID();
  writeFileSync(join(directory, 'password'), password);
  const setup = ['-D', 'data', '-U', 'bench', '--pwfile=password', '--auth=scram-sha-256'];
  execFileSync(program('initdb'), [...setup, '--locale=C', '--encoding=UTF8', '--no-sync'], options);
  const port = await freePort();
  const config = { listen_addresses: HOST, port, unix_socket_directories: '', ...SERVER };
  const args = ['-D', 'data', ...Object.entries(config).flatMap((entry) => ['-c', entry.join('=')])];
  const stop = await launch(program('postgres'), args, {
    ...options,
    ready: 'ready to accept connections',
    // Stops at once: the data is thrown away.
    stopSignal: 'SIGQUIT',
  });
  return { address: `postgresql://bench:${password}@${HOST}:${port}/postgres?sslmode=disable`, stop };
}

const define = (name, body) => DBOS.registerWorkflow(body, { name });
const step = (name, handler, input) => DBOS.runStep(async () => handler(input), { name });

const threeSteps = define('three-steps', async (input) =>
  step('three', increment, await step('two', increment, await step('one', increment, input))),
);
const oneStep = define('one-step', (input) => step('one', increment, input));
const parent = define('parent', async (count) => {
  const handles = await Promise.all(range(count).map((value) => DBOS.startWorkflow(oneStep)({ value })));
  return step('total', total, await Promise.all(handles.map((handle) => handle.getResult())));
});
const dependency = define('dependency', (input) => step('last', dependencyHandler, input));
const sender = define('sender', async (input, to) =>
  DBOS.send(to, await step('last', dependencyHandler, input)),
);
const node = define('node', async (parents, options) =>
  step('add', aboveParents, await Promise.all(parents.map((id) => DBOS.getResult(id, options)))),
);
const agent = define('agent', async () => {
  const replies = [];
  for (let turn = 0; turn < AGENT_CALLS; turn++) replies.push(await step('model', modelCall, turn));
  return digest(replies);
});
const WAITERS = {
  child: define('awaiting', async (input) => step('next', waiterHandler, await dependency(input))),
  message: define('receiving', async (input) => {
    await DBOS.startWorkflow(sender)(input, DBOS.workflowID);
    return step('next', waiterHandler, await DBOS.recv());
  }),
};

async function serverSettings(connectionString) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  const names = [...Object.keys(SERVER), 'wal_sync_method', 'server_version'];
  const { rows } = await client.query(
    'SELECT name, current_setting(name) AS value FROM unnest($1::text[]) name',
    [names],
  );
  await client.end();
  return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
}

export async function open({ address, workload, tuning }) {
  const settings = { ...SETTINGS[workload], ...tuning };
  const { server_version: postgresql, ...server } = await serverSettings(address);
  for (const [name, value] of Object.entries(SYNCED)) assert.equal(server[name], value);
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: address,
    systemDatabasePoolSize: settings.poolSize,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return {
    versions: { dbos: versionAt('bench/node_modules/@dbos-inc/dbos-sdk'), postgresql },
    settings: { ...settings, ...server },
    // Started directly, which is durable too and spares the polling of a queue.
    async runMany(count) {
      const ids = new Array(count);
      const run = async (value) => {
        const handle = await DBOS.startWorkflow(threeSteps)({ value });
        ids[value] = handle.workflowID;
        await handle.getResult();
      };
      await concurrently(count, run, settings.callers);
      return (index) => DBOS.getResult(ids[index]);
    },
    fanOut: (count) => parent(count),
    handOff: (input) => WAITERS[settings.wait].call(undefined, input),
    runOne: (input) => threeSteps(input),
    async runGraph(nodes) {
      const { pollingIntervalMs, callers } = settings;
      const handles = [];
      const start = async ({ id, parents }) =>
        handles.push(await DBOS.startWorkflow(node, { workflowID: id })(parents, { pollingIntervalMs }));
      await concurrently(nodes.length, (index) => start(nodes[index]), callers);
      await Promise.all(handles.map((handle) => handle.getResult()));
      return (id) => DBOS.getResult(id);
    },
    runAgents: (count) => Promise.all(range(count).map(() => agent())),
    close: () => DBOS.shutdown(),
  };
}
