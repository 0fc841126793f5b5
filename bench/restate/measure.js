import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { deploy, request, startProxy, startRestate, startWorker } from '../../test/restate/harness/index.js';
import { concurrently, range, timed } from '../harness/measure.js';
import { FLOWS } from './flows.js';
import { connectRestate } from './product.js';

export const CALLERS = 100;
const WORKER = new URL('worker.js', import.meta.url);
const TICK_MS = 10;

function cpuMsOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}

/** A plain workflow is started and awaited in one request, which is the fastest way it has. */
function callerOf(url, { flow, isPlain }) {
  if (isPlain) return (input) => request('POST', `${url}/restate/call/${flow}/${randomUUID()}/run`, input);
  const client = connectRestate({ url });
  return async (input) => client.result(await client.dispatch(flow, input));
}

/**
 * `warmUp` is the share of `count` that runs first, unmeasured. The client's time includes the proxy's.
 * Behind the proxy, the rate is that of the middle half of the runs, when no caller is starting or has stopped.
 */
async function drive(server, workers, entrant) {
  const { count, flow, isBalanced, callers = CALLERS, warmUp = 0.2 } = entrant;
  const call = callerOf(server.url, entrant);
  const finishedAt = [];
  const check = async (value) => {
    assert.deepEqual(await call({ value }), { value: value + FLOWS[flow].steps.length });
    finishedAt.push(performance.now());
  };
  const spent = () => [
    cpuMsOf(server.nodes[0].pid()),
    workers.reduce((sum, { pid }) => sum + cpuMsOf(pid), 0),
  ];
  await concurrently(Math.ceil(count * warmUp), check, callers);
  const before = spent();
  const { ms, cpuMs } = await timed(() => concurrently(count, check, callers));
  const [serverMs, workerMs] = spent().map((total, index) => total - before[index]);
  const quarter = Math.floor(count / 4);
  const middle = finishedAt.slice(-count).slice(quarter, count - quarter);
  const overallPerSecond = (count / ms) * 1000;
  return {
    count,
    perSecond: isBalanced ? ((middle.length - 1) / (middle.at(-1) - middle[0])) * 1000 : overallPerSecond,
    overallPerSecond,
    cpuMsPerRun: (serverMs + workerMs + cpuMs) / count,
    serverMsPerRun: serverMs / count,
    workerMsPerRun: workerMs / count,
    clientMsPerRun: cpuMs / count,
  };
}

/** With a new server and new workers, so that nothing is left of another entrant's work. */
export async function measure(entrant, { timeoutMs, nodeOptions }) {
  const server = await startRestate();
  const workers = [];
  let proxy;
  try {
    for (const _ of range(entrant.workers ?? 1))
      workers.push(await startWorker(WORKER, entrant, nodeOptions));
    const urls = workers.map(({ url }) => url);
    proxy = entrant.isBalanced ? await startProxy(urls) : undefined;
    await deploy(server, proxy?.url ?? urls[0]);
    const trouble = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...workers.map(({ died }) => died)]);
    const failed = once(trouble, 'abort').then(() => trouble.throwIfAborted());
    return await Promise.race([drive(server, workers, entrant), failed]);
  } finally {
    await server.stop();
    await proxy?.close();
    // Not killed, so that each can write its profile.
    for (const { child } of workers.filter(({ child }) => child.connected)) {
      child.disconnect();
      await once(child, 'exit');
    }
  }
}
