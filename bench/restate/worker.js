import { once } from 'node:events';
import { createServer } from 'node:http2';
import * as restate from '@restatedev/restate-sdk';
import { workflow } from '../harness/product.js';
import { FLOWS } from './flows.js';
import { serveRestate } from './product.js';

const { flow, isPlain, isScript, concurrency } = JSON.parse(process.argv[2]);
const { steps, handler } = FLOWS[flow];

async function script(input, run) {
  let state = input;
  for (const step of steps) state = await run.step(step, () => handler(state));
  return state;
}

async function serveWaitstate() {
  const definition = isScript
    ? workflow(flow).script('script', script)
    : steps.reduce((built, step) => built.step(step, handler), workflow(flow));
  return (await serveRestate({ workflows: [definition], port: 0, concurrency })).url;
}

/** Like Waitstate's worker, it logs nothing and keeps no journal of a finished run. */
async function servePlain() {
  const run = async (context, input) => {
    let state = input;
    for (const step of steps) state = await context.run(step, () => handler(state));
    return state;
  };
  const services = [restate.workflow({ name: flow, handlers: { run }, options: { journalRetention: 0 } })];
  const server = createServer(restate.createEndpointHandler({ services, logger: () => {} }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

process.on('disconnect', () => process.exit());
process.send({ url: await (isPlain ? servePlain() : serveWaitstate()) });
