import { onTestFinished, vi } from 'vitest';
import { type Client, type Engine, workflow } from 'waitstate';
import { gates } from '../support/gates.js';
import { Simulation } from '../support/simulation.js';

export const HOUR = 3_600_000;

export const noop = () => {};
export const range = (length: number) => Array.from({ length }, (_, index) => index);
export const names = (prefix: string, count: number) => range(count).map((index) => `${prefix}${index}`);

/** Completes when it is sent the signal `go`. */
export const source = workflow('source').waitForSignal('go');

/** Dispatches `count` runs at once, and gives their ids: the workflow's name and a number. */
export function dispatchMany(client: Client, flow, count: number, input: object = {}): Promise<string[]> {
  return Promise.all(names(flow.name, count).map((id) => client.dispatch(flow, input, { id })));
}

/** How many runs of a workflow have each status. */
export async function countsOf(engine: Engine, name: string) {
  const runs = (await engine.stats()).workflows.find((one) => one.name === name)?.runs ?? {};
  return Object.fromEntries(Object.entries(runs).filter(([, count]) => count !== 0));
}

/** Keeps the warnings about blocked runs and refused commands, which these tests cause, out of the report. */
export function muteWarnings(): void {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(noop);
  onTestFinished(() => spy.mockRestore());
}

/** Counts what the simulated disk does from now on. */
export function meter(sim: Simulation) {
  const used = { commits: 0, rowsRead: 0, rowsWritten: 0, bytesWritten: 0 };
  const [get, onCommit] = [sim.rows.get.bind(sim.rows), sim.onCommit];
  sim.rows.get = (key) => {
    used.rowsRead++;
    return get(key);
  };
  sim.onCommit = (writes) => {
    used.commits++;
    used.rowsWritten += writes.size;
    for (const value of writes.values()) used.bytesWritten += value?.length ?? 0;
    onCommit(writes);
  };
  return used;
}

/** Gives a function that sets how far `Date.now` is ahead of the real time, until the test ends. */
export function wallClock(): (offsetMs: number) => void {
  const realNow = Date.now;
  let offset = 0;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + offset);
  onTestFinished(() => spy.mockRestore());
  return (offsetMs) => {
    offset = offsetMs;
  };
}

/**
 * A simulation with the queues `a` and `b`, and one-step workflows: `a`, `b` and `free` use the queue of that name or
 * none. With `hold` in its input, a run's first attempt waits until it is released or failed.
 */
export async function queueLab(options = {}, flowsOf = (_work) => []) {
  const settings = { ...options, queues: { a: {}, b: {}, ...options.queues } };
  const sim = new Simulation(settings);
  const gate = gates();
  const starts = [];
  const stamp = (label) => void starts.push([label, sim.elapsed]);
  const work = (state, ctx) => {
    stamp(ctx.id);
    return state.hold && ctx.attempt === 1 ? gate(ctx.id).handler(state, ctx) : undefined;
  };
  const flows = [
    ...['a', 'b'].map((queue) => workflow(queue).step('work', work, { queue })),
    workflow('free').step('work', work),
    ...flowsOf(work),
  ];
  const lab = {
    sim,
    settings,
    flows,
    stamp,
    work,
    engine: await sim.open(...flows),
    order: () => starts.map(([label]) => label),
    /** When each handler last started, in milliseconds since the simulation began. */
    times: () => Object.fromEntries(starts),
    async start(flow, ids, { priority, ...input } = {}) {
      await Promise.all([...ids].map((id) => lab.engine.dispatch(flow, input, { id, priority })));
      await sim.idle();
    },
    async release(...ids) {
      for (const id of ids) gate(id).open();
      await sim.idle();
    },
    async fail(id, error) {
      gate(id).fail(error);
      await sim.idle();
    },
    /** Crashes the engine, and opens another. */
    async restart(workflows = flows) {
      lab.engine = await sim.open(...workflows);
    },
    stats: async (queue = 'a') => (await lab.engine.stats()).queues[queue],
  };
  return lab;
}
