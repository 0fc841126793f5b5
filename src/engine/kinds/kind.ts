import type { PlaceKind } from '../../../machines/position.js';
import type { RunMachineEvent } from '../../../machines/run.js';
import type { Step } from '../../definition/definition.js';
import type { Work } from '../../rules/work.js';
import type { Notice } from '../../store/store.js';
import type { Interruption, Run, Visit } from '../runs/run.js';
import type { Job } from '../scheduler.js';

/** The phases of one of the machines' charts. */
export type PhaseOf<Chart extends { needs: object }> = keyof Chart['needs'] & string;

/** All that a host does for one kind of step. Its run is held meanwhile, so nothing else moves it. */
export interface Kind<At extends Step | undefined, Phase extends string = string> {
  /**
   * What meets each phase's need, or undefined where the run only waits. Each may throw a `StepFailure`, and
   * must be able to begin again after a crash at any of its yields.
   */
  readonly phases: Readonly<Record<Phase, ((visit: Visit<At>) => ReturnType<Job>) | undefined>>;
  /** For a waiting run that was blocked, and so not listening: the event that brings its tally up to date. */
  recount?(visit: Visit<At>): Work<RunMachineEvent>;
  /** Called before the run leaves the step unfinished. Sees to it that the work which has begun can be undone. */
  abandon?(run: Run, cause: Interruption): void;
  /** Called before the machine is told of a cancel. Gives the runs that it takes along, which need not exist. */
  cancel?(run: Run): readonly string[];
  /** Called before the machine is told of a retry. */
  retry?(run: Run): void;
  /** For a kind whose waits lie beside its machine: these take the place of the machine's own events. */
  readonly hear?: (run: Run, notice: Notice) => void;
  readonly timerFired?: (run: Run, at: number) => void;
  readonly deadlocked?: (run: Run, cycle: string[]) => void;
}

export type Kinds = Readonly<Record<PlaceKind, Kind<never>>>;

/** Whether the run begins to undo at once, so that its machine waits for the handlers of a step or a script. */
export function isSettled({ program, record }: Run, cause: Interruption): boolean {
  if (program === undefined || cause === 'rerun') return false;
  return cause === 'cancel' || (program.plan.compensateOnFailure && record.error?.code !== 'crash_loop');
}
