import { type CallOutcome, isWaiting, type OpenCall, type Places } from '../rules/script/calls.js';
import { sizeOf } from '../state/measure.js';
import { sortable } from './keys.js';
import type { LargeValues } from './large-values.js';
import { Links } from './links.js';
import { type PackedCall, packCall, unpackCall } from './open-call.js';
import { Outcomes } from './outcomes.js';
import { Part } from './parts.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';

/** The calls of runs' scripts. */
export class ScriptCalls {
  readonly outcomes: Outcomes;

  /** By step, the places of its last visit, if no undo needs them. */
  readonly visits: Part<ReadonlyMap<string, Places>>;
  /** From a run to the numbers of its open calls. */
  readonly numbers: Links;
  /** The runs that have opened or closed a gate since the last commit began. */
  readonly withNewGates = new Set<string>();
  readonly #open: Part<PackedCall>;

  constructor(rows: Rows, values: LargeValues) {
    this.outcomes = new Outcomes(rows, values);
    this.visits = new Part(rows, 'visits');
    this.numbers = new Links(rows, 'open', { belongsToRuns: true });
    this.#open = new Part(rows, 'openCall', { isFleeting: true });
  }

  /** Oldest first. */
  *openOf({ id, script }: RunRecord): Generator<OpenCall, void> {
    if (!script?.openCount) return;
    for (const number of this.numbers.holdersOf(id))
      yield unpackCall(this.#open.require(id, Number.parseInt(number, 16)));
  }

  openCall(id: string, number: number): OpenCall | undefined {
    const packed = this.#open.get(id, number);
    return packed && unpackCall(packed);
  }

  /** Those that the run is waiting on, oldest first. */
  waitsOf(run: RunRecord): OpenCall[] {
    const isInScript = run.kind === 'script' && run.finishOrder === 0;
    return isInScript ? [...this.openOf(run)].filter(isWaiting) : [];
  }

  add(id: string, call: OpenCall): void {
    this.numbers.addNew(id, sortable(call.number));
    if (call.gate) this.withNewGates.add(id);
    this.#open.add(id, packCall(call), call.number, sizeOfCall(call));
  }

  update(id: string, call: OpenCall): void {
    this.#open.put(id, packCall(call), call.number, sizeOfCall(call));
  }

  remove(id: string, { number, gate }: OpenCall): void {
    if (gate) this.withNewGates.add(id);
    this.numbers.remove(id, sortable(number));
    this.#open.delete(id, number);
  }

  /** Copies an outcome that was made in that pass so many places on, into the visit of a run that begins at `from`. */
  putCopy(
    outcome: CallOutcome,
    place: number,
    to: string,
    { from, offset, pass, isLoose }: { from: number; offset: number; pass: number; isLoose: boolean },
  ): void {
    const { after, signature, lineage } = outcome;
    const copy: CallOutcome = {
      ...outcome,
      from,
      after: after < 0 ? -1 : after + offset,
      signature: isLoose && signature ? { ...signature, isLoose } : signature,
      // If a retry makes it again, that is under the key which it had.
      lineage: { ...lineage, pass: lineage?.pass ?? pass },
    };
    this.outcomes.put(to, place + offset, copy);
  }

  /** The outcomes of the visit that began at that place, in order and in brief. Undefined stands for a place that has none. */
  *outcomesOf(
    { id, script }: RunRecord,
    from: number,
    start: number = from,
  ): Generator<[place: number, outcome: CallOutcome | undefined], void> {
    for (let place = start; place < (script?.places ?? 0); place++) {
      const outcome = this.outcomes.inBrief(id, place);
      if (outcome && outcome.from !== from) return;
      yield [place, outcome];
    }
  }
}

/** Of the members that may be large. */
function sizeOfCall({ gate, signal, decision }: OpenCall): number {
  const large = gate ?? signal ?? decision?.cycle;
  return large ? sizeOf(large) : 0;
}
