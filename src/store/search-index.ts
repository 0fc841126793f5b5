import type { Gate } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import { isFinished } from '../contract/statuses.js';
import { isRunDamage } from '../rules/refusals.js';
import { digestOf } from './ready.js';
import { Relation } from './relation.js';
import type { Rows } from './rows.js';
import type { RunRecord } from './run-record.js';
import type { ScriptCalls } from './script-calls.js';
import { TimeIndex } from './time-index.js';

/** What tells the places where a search finds a run. */
export interface SearchEntry extends Pick<RunRecord, 'id' | 'sequence' | 'createdAt' | 'tags'> {
  readonly finishedAt: number | undefined;
  readonly gates: readonly string[];
}

/** In the order of their bits in a record's `scriptGates`. */
const GATES: readonly Gate[] = ['approval', 'input', 'decision'];
const NONE: readonly string[] = [];

export const tagName = (key: string, value: string): string => digestOf(JSON.stringify([key, value]));

/** By its step and not its kind of gate, which a deploy may change while the run lies on disk. */
export const declaredGateName = ({ workflow, step }: Pick<RunRecord, 'workflow' | 'step'>): string =>
  digestOf(`${workflow}\0${step}`);

/** Nothing changes a finished run, so its last change is its finish. */
export function finishTimeOf({ status, updatedAt }: RunRecord): number | undefined {
  return isFinished(status) ? updatedAt : undefined;
}

/** The names that the index by gate lists it under. */
export function gatesOf(run: RunRecord): readonly string[] {
  const { kind, status, scriptGates } = run;
  if ((kind !== 'gate' && kind !== 'script') || status === 'blocked' || isFinished(status)) return NONE;
  if (kind === 'script') return scriptGates === 0 ? NONE : GATES.filter((_, bit) => scriptGates & (1 << bit));
  return needAt(run) === 'awaitAnswer' ? [declaredGateName(run)] : NONE;
}

/** Runs by tag, by gate and by time. All follow from the records, and are written with them. */
export class SearchIndex {
  readonly tags: Relation;
  readonly gates: Relation;
  readonly times: TimeIndex;

  constructor(
    rows: Rows,
    private readonly calls: ScriptCalls,
    head: { readonly sequence: number },
    derive: () => void,
  ) {
    this.tags = new Relation(rows, 'tag', derive);
    this.gates = new Relation(rows, 'gate', derive);
    this.times = new TimeIndex(rows, head, derive);
  }

  /** Call before a record is saved. */
  noteScriptGates(run: RunRecord): void {
    if (run.script === undefined || !this.calls.withNewGates.has(run.id)) return;
    run.scriptGates = 0;
    try {
      for (const { gate } of this.calls.openOf(run))
        if (gate) run.scriptGates |= 1 << GATES.indexOf(gate.kind);
    } catch (error) {
      if (!isRunDamage(error)) throw error;
      // A search for any gate then tells of the damage.
      run.scriptGates = 2 ** GATES.length - 1;
    }
  }

  /** With no `before` the run is new, and with no `after` it is deleted. */
  update(run: SearchEntry, before: SearchEntry | undefined, after: SearchEntry | undefined): void {
    const { sequence, createdAt, tags } = run;
    if (!after) this.times.set(sequence, null);
    else if (!before || before.finishedAt !== after.finishedAt)
      this.times.set(sequence, after.finishedAt === undefined ? [createdAt] : [createdAt, after.finishedAt]);
    if (tags && !(before && after))
      for (const [key, value] of Object.entries(tags))
        this.tags[after ? 'add' : 'remove'](tagName(key, value), run);
    if (before?.gates === after?.gates) return;
    for (const name of before?.gates ?? NONE) if (!after?.gates.includes(name)) this.gates.remove(name, run);
    for (const name of after?.gates ?? NONE) if (!before?.gates.includes(name)) this.gates.add(name, run);
  }
}
