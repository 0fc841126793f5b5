import type { ScriptStep } from '../../../definition/definition.js';
import type { Program } from '../../../rules/registry.js';
import type { Ending } from '../../../rules/script/calls.js';
import type { Call } from '../../../rules/script/made-call.js';
import type { Work } from '../../../rules/work.js';
import type { Layer } from '../../../state/layers.js';
import { viewsOf } from '../../../state/views.js';
import type { Scheduler } from '../../scheduler.js';
import { Replay, type ReplayParts } from './replay.js';

// How long a script that awaits something other than a call is given to go on.
const PATIENCE_MS = 5000;

interface Parts extends ReplayParts {
  readonly scheduler: { readonly alarms: Pick<Scheduler['alarms'], 'afterRealTime'> };
}

export interface ScriptVisit {
  readonly id: string;
  readonly program: Program;
  readonly step: ScriptStep;
  readonly state: Layer;
}

/** Takes a script as far as its saved outcomes go, to learn what only its code can tell. It starts and saves nothing. */
export class DryReplay {
  readonly replay: Replay;
  #isPatient = true;
  #changed = (): void => {};

  constructor(
    private readonly parts: Parts,
    { id, program, step, state }: ScriptVisit,
  ) {
    const view = viewsOf(state, program.limits.codecs);
    this.replay = new Replay(parts, { id, program, step, view, changed: () => this.#changed(), missed() {} });
  }

  /**
   * Shows `see` each call as it is made, and again as it ends. With no outcome left to give, it waits a little for the
   * script to go on by itself, unless `isDone`.
   */
  *goOn(isDone: () => boolean, see: (call: Call, ending?: Ending) => void = () => {}): Work {
    const { replay } = this;
    const { execution } = replay;
    for (;;) {
      for (let turn = replay.nextTurn(); turn; turn = replay.nextTurn()) yield turn;
      for (const call of replay.takeMade()) see(call);
      const next = replay.conflict ? undefined : replay.takeReady();
      if (next) {
        const ending = next.ending ?? replay.read(next);
        if (ending === undefined) return;
        see(next.call, ending);
        replay.handOver(next, ending);
      } else if (replay.conflict) return;
      else if (execution.hasNewCalls) continue;
      else if (!this.#isPatient || execution.ending || isDone()) return;
      else yield this.#untilChanged;
    }
  }

  readonly #untilChanged = (resume: () => void): void => {
    const cancel = this.parts.scheduler.alarms.afterRealTime(PATIENCE_MS, () => {
      this.#isPatient = false;
      this.#changed();
    });
    this.#changed = () => {
      this.#changed = () => {};
      cancel();
      resume();
    };
  };
}
