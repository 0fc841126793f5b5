// A research service on the AI SDK, whose tool loop runs inside a script. Start with workflows.ts.
// The model is scripted until you change one line of model.ts. PORT (3000) and STORE (snapshots/local) configure it.
//
//   node --import tsx examples/research-service/main.ts
//
// Open the address that it prints. Kill it at any moment and start it again: the page carries on.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { openEngine } from 'waitstate';
import { model } from './model.js';
import { serverFor } from './server.js';
import { research } from './workflows.js';

const engine = await openEngine({
  path: process.env.STORE ?? 'snapshots/local',
  workflows: [research],
  queues: {
    // All tenants share the provider's limits. They take turns, and none can fill every slot.
    model: { concurrency: 8, rateLimit: { limit: 60, per: '1m' }, perKey: { concurrency: 3 } },
  },
});
const server = serverFor(engine);

// Model calls that are still running after a second are aborted, and made again at the next start.
async function shutDown(): Promise<void> {
  server.close();
  server.closeAllConnections();
  await engine.close({ timeout: '1s' });
}

process.once('SIGTERM', shutDown).once('SIGINT', shutDown);
engine.on('error', (error) => {
  console.error(error.message);
  process.exitCode = 1;
  return shutDown();
});

await once(server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1'), 'listening');
console.log(`Model: ${model.provider}, ${model.modelId}`);
console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
