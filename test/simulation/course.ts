import type { StepSpec } from './scenario.js';

/**
 * One stop on a run's way through its workflow. A run counts in its state the `ticks` it has made: the plain
 * steps that it has completed and that every deploy has. Jumps and loops go by that count alone, so the whole
 * way is known beforehand, and a step and a count name one visit.
 */
export interface Stop {
  readonly step: StepSpec;
  /** On arrival. */
  readonly ticks: number;
  /** How often the run has gone back before. A later lap overwrites this one's results. */
  readonly lap: number;
  /** A loop that goes back completes nothing. */
  readonly isSilent: boolean;
  /** Narrows it to one call of a script. */
  readonly call?: StepSpec;
}

export function isTicking({ kind, absentFrom }: StepSpec): boolean {
  return kind === 'step' && absentFrom === undefined;
}

export function ticksAfter({ step, ticks }: Pick<Stop, 'step' | 'ticks'>): number {
  return isTicking(step) ? ticks + 1 : ticks;
}

export function detourAt({ detour }: StepSpec, ticks: number): string | undefined {
  return detour && ticks < detour.until ? detour.target : undefined;
}

export function courseOf(steps: readonly StepSpec[]): Stop[] {
  const course: Stop[] = [];
  for (let index = 0, ticks = 0, lap = 0; index < steps.length; ) {
    const step = steps[index];
    const target = detourAt(step, ticksAfter({ step, ticks }));
    course.push({ step, ticks, lap, isSilent: step.kind === 'loop' && target !== undefined });
    ticks = ticksAfter({ step, ticks });
    const next = target === undefined ? index + 1 : steps.findIndex(({ name }) => name === target);
    if (next <= index) lap++;
    index = next;
  }
  return course;
}

export function childPath(parent: string, { step, ticks }: Pick<Stop, 'step' | 'ticks'>, index: number) {
  return `${parent}/${step.name}@${ticks}/${index}`;
}
