import type { Gate } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import type { WaitType } from '../contract/finding.js';
import { isFinished } from '../contract/statuses.js';
import { isWaiting } from '../rules/script/calls.js';
import type { RunRecord } from '../store/run-record.js';
import type { Store } from '../store/store.js';

type Place = Pick<RunRecord, 'workflow' | 'version' | 'step' | 'edition'>;

/** What runs are waiting for, in one commit. It reads each gate's plan once, however many runs are at it. */
export class WaitTypes {
  readonly #gates = new Map<string, Gate | undefined>();

  constructor(private readonly store: Store) {}

  /** One for each open wait, oldest first. A script's delay has none. */
  *of(run: RunRecord): Generator<WaitType | undefined, void> {
    if (run.status === 'blocked' || isFinished(run.status)) return;
    if (run.kind === 'script') {
      for (const call of this.store.calls.openOf(run))
        if (isWaiting(call)) yield call.runs ? 'workflow' : call.signal ? 'signal' : call.gate?.kind;
      return;
    }
    const need = needAt(run);
    if (need === 'awaitDependencies') yield 'workflow';
    if (need === 'awaitSignals') yield 'signal';
    if (need === 'awaitAnswer') yield this.gateAt(run);
  }

  /** The one that `status` gives. */
  firstOf(run: RunRecord): WaitType | undefined {
    const [first] = this.of(run);
    return first;
  }

  gateAt(place: Place): Gate | undefined {
    const key = [place.workflow, place.version, place.edition, place.step].join('\0');
    if (!this.#gates.has(key)) {
      const step = this.store.plans.stepOf(place);
      this.#gates.set(key, step?.kind === 'gate' ? step.gate : undefined);
    }
    return this.#gates.get(key);
  }
}
