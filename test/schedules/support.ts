import { expect } from 'vitest';
import { workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { START } from '../support/manual-clock.js';
import { Simulation } from '../support/simulation.js';

export const HOUR = 3_600_000;
export const hour = (count: number) => START + count * HOUR;
export const quick = workflow('quick');
export const held = workflow('held').waitForSignal('go');

/** A simulation with one hourly schedule, `s`, whose ids are `h` and the hours since it began. */
export async function hourly(options = {}) {
  const schedule = { workflow: quick, every: '1h', id: ({ at }) => `h${(at - START) / HOUR}`, ...options };
  const settings = { schedules: { s: schedule } };
  const sim = new Simulation(settings);
  const lab = {
    sim,
    settings,
    engine: await sim.open(),
    /** Oldest first. */
    ids: async () => (await lab.engine.list({ limit: 1000 })).runs.map(({ id }) => id).reverse(),
    summary: async () => (await lab.engine.schedules())[0],
    async restart(hoursDown = 0, changes = {}) {
      sim.crash();
      sim.clock.now += hoursDown * HOUR;
      Object.assign(schedule, changes);
      lab.engine = await sim.open();
      expect([...auditStore(sim.disk.open())]).toEqual([]);
    },
    async finish(id) {
      await lab.engine.signal(id, 'go');
      await sim.idle();
    },
    async jump(hours) {
      sim.clock.jump(hours * HOUR);
      await lab.engine.snapshot();
      await sim.idle();
    },
  };
  return lab;
}
