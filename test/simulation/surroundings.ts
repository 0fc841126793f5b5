import { auditStore } from '../../src/store/audit.js';
import { Clock } from './clock.js';
import { Disk } from './disk.js';
import { Random } from './random.js';

/** What every kind of trial has outside the engine: a clock, a disk, and a record of what happened. */
export class Surroundings {
  readonly random: Random;
  readonly clock: Clock;
  readonly disk = new Disk();
  /** When anything was last noted. */
  activeAt = 0;
  readonly trace: string[] = [];
  /** The first invariant that did not hold. */
  violation: string | undefined;

  constructor(
    seed: number,
    private readonly counts: Record<string, number>,
    private readonly heeds = /./,
  ) {
    // The same in every trial of a scenario, so that each follows the first until its crash.
    this.random = new Random(`world ${seed}`);
    this.clock = new Clock(this.random);
  }

  note(what: string, detail = ''): void {
    this.activeAt = this.clock.now;
    this.trace.push(`${this.clock.now} ms: ${what} ${detail}`);
  }

  /** Keeps score of what happened, to show that the simulation reaches it. */
  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Never throws: the engine would take that for a failing handler or listener. */
  check(subject: string, assertions: () => void): void {
    try {
      assertions();
    } catch (error) {
      this.violate(`${subject}: ${(error as Error).message}`);
    }
  }

  violate(message: string): void {
    if (this.violation !== undefined || !this.heeds.test(message)) return;
    this.violation = message;
    this.note('VIOLATION', message);
  }

  audit(): void {
    for (const problem of auditStore(this.disk.open())) this.violate(`audit: ${problem}`);
  }
}
