import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject, onTestFinished } from 'vitest';
import { connectRestate, serveRestate } from 'waitstate/restate';
import type { Workflows } from '../conformance/host.js';
import { tempDirectory } from '../support/stores.js';
import { type Addresses, deploy, freePort, sql, startProxy, startWorker } from './harness/index.js';

/** Services of the current test's own, on the shared server unless another is given. */
export function site(server: Addresses = inject('restate')) {
  const name = `test${randomBytes(6).toString('hex')}`;
  const { url, adminUrl } = server;

  return {
    name,
    // Patient, because on a loaded machine the dispatch of a wide fan-out outlasts the default.
    client: connectRestate({ url, adminUrl, name }),

    /** Deploys a worker in this process. `retire` closes it and removes its deployment. */
    async serve(workflows: Workflows, options: object = {}, host = serveRestate) {
      const port = await freePort();
      const start = (workflows: Workflows) => host({ workflows, name, port, ...options });
      let worker = await start(workflows);
      const deployment = await deploy(server, worker.url);
      let retiring: Promise<void> | undefined;
      const retire = () => (retiring ??= worker.close({ timeout: 0 }).then(deployment.remove));
      onTestFinished(retire);
      return {
        retire,
        register: (workflow: Workflows[number]) => worker.register(workflow),
        /** On the same port, so under the same deployment. */
        async restart(next = workflows) {
          await worker.close({ timeout: 0 });
          worker = await start(next);
        },
      };
    },

    /** Deploys two processes of worker.ts behind a proxy. `log` gives what their handlers noted. */
    async twoWorkers() {
      const file = join(tempDirectory(), 'handlers.log');
      writeFileSync(file, '');
      const workers = await Promise.all(
        ['A', 'B'].map(async (label) => {
          const worker = await startWorker(new URL('worker.ts', import.meta.url), { name, label, file });
          onTestFinished(worker.kill);
          return worker;
        }),
      );
      const proxy = await startProxy(workers.map((worker) => worker.url));
      onTestFinished(proxy.close);
      await deploy(server, proxy.url);
      const log = () =>
        readFileSync(file, 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => JSON.parse(line));
      return { workers, proxy, log };
    },

    /** Invocations that have begun and not ended. A timer that is not yet due is not among them. */
    openInvocations: () =>
      sql(
        server,
        `select target, status from sys_invocation
         where target_service_name like '${name}%' and status not in ('completed', 'scheduled')`,
      ),
  };
}
