import { describe, expect, onTestFinished, test } from 'vitest';
import { defineJobs } from '../support/jobs.js';
import { eventually } from '../support/until.js';
import type { Capability, Host, Workflows } from './host.js';
import { hosts } from './hosts.js';

async function openOn(host: Host, workflows: Workflows) {
  const { job, jobsOn } = defineJobs();
  const client = await host.open({ workflows: [job, ...workflows] });
  onTestFinished(() => client.close());
  return {
    client,
    jobs: jobsOn(client),
    /** Dispatches a workflow and waits for its result. */
    run: async (workflow: Workflows[number], input?: object) =>
      client.result(await client.dispatch(workflow, input)),
    /** At once, unless the host aborts by a message. */
    async expectAborted(...signals: AbortSignal[]) {
      const check = () => expect(signals.map(({ aborted }) => aborted)).toEqual(signals.map(() => true));
      expect(signals).not.toEqual([]);
      await (host.lacks?.includes('immediate aborts') ? eventually(check) : check());
    },
  };
}

type Open = (...workflows: Workflows) => ReturnType<typeof openOn>;

type TestWith = (capability: Capability, title: string, body: () => Promise<void>) => void;

/**
 * Declares the tests once for each host. `open` registers the given workflows, and `job`. `testWith` declares
 * a test that is skipped on a host that lacks the capability, and `has` is for a test of which only a part needs one.
 */
export function conformance(
  topic: string,
  declare: (open: Open, testWith: TestWith, has: (capability: Capability) => boolean) => void,
): void {
  for (const host of hosts) {
    const has = (capability: Capability) => !host.lacks?.includes(capability);
    const testWith: TestWith = (capability, title, body) =>
      test.runIf(has(capability))(`${title} (needs ${capability})`, body);
    describe(`${topic} (${host.name})`, () =>
      declare((...workflows) => openOn(host, workflows), testWith, has));
  }
}
