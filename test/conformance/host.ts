import type { Client, EngineOptions, FullClient } from 'waitstate';
import { reopenable } from '../support/engines.js';

export type Workflows = NonNullable<EngineOptions['workflows']>;

/** A client that stays usable across restarts. */
export interface HostedClient extends Client, Partial<Omit<FullClient, keyof Client>> {
  /** Interrupts the running handlers, forgets what is in memory, and resumes from what was stored. */
  restart(): Promise<void>;
  close(): Promise<void>;
}

/**
 * What not every host can offer. `call order`: calls made together take effect in the order they were made.
 * `immediate aborts`: a handler's signal is aborted by the time that anyone can see the reason.
 */
export type Capability =
  'call order' | 'deadlock detection' | 'dependents' | 'immediate aborts' | 'streams' | 'tags';

/** Somewhere to run workflows. Handlers must run in the test's process. */
export interface Host {
  name: string;
  /** The tests that need these are skipped. */
  lacks?: Capability[];
  /** Starts with no runs. */
  open(options: { workflows: Workflows }): Promise<HostedClient>;
}

/** Each call goes to the client that is current when it is made. */
export function forwardTo(current: () => Client): Client {
  const forward = <Call extends keyof Client>(call: Call) =>
    ((...args: unknown[]) => Reflect.apply(current()[call], current(), args)) as Client[Call];
  return {
    dispatch: forward('dispatch'),
    result: forward('result'),
    status: forward('status'),
    list: forward('list'),
    explain: forward('explain'),
    timeline: forward('timeline'),
    cancel: forward('cancel'),
    retry: forward('retry'),
    signal: forward('signal'),
    approve: forward('approve'),
    reject: forward('reject'),
    submitInput: forward('submitInput'),
    pause: forward('pause'),
    resume: forward('resume'),
  };
}

const LATER_CALLS = ['compensate', 'rerun', 'fork', 'history', 'stream'];

export function embeddedHost(name: string, options: Partial<EngineOptions>): Host {
  return {
    name,
    async open({ workflows }) {
      const reopen = reopenable(options);
      let engine = await reopen(...workflows);
      return {
        ...forwardTo(() => engine),
        ...Object.fromEntries(LATER_CALLS.map((call) => [call, (...args) => engine[call](...args)])),
        async restart() {
          engine = await reopen(...workflows);
        },
        close: () => engine.close({ timeout: 0 }),
      };
    },
  };
}
