import type { Saved } from '../ledger.js';
import type { Graph } from './graph.js';

const MEASURES = {
  'sent back': (run?: Saved) => run?.count('retried') ?? 0,
  cancelled: (run?: Saved) => run?.cancels ?? 0,
  compensated: (run?: Saved) => Number(run?.record.wasCompensated ?? false),
  created: (run?: Saved) => Number(run !== undefined),
};

export type Measure = keyof typeof MEASURES;

interface Bounds {
  readonly id: string;
  readonly measure: Measure;
  readonly least: number;
  readonly most: number;
}

/** What a call does to the graph, if it does anything: how often each run has each thing happen to it. */
export class Effect {
  readonly #bounds = new Map<string, Bounds>();

  constructor(private readonly before: Graph) {}

  /** The first word on a run stands. */
  add(measure: Measure, runs: readonly { id: string }[], least = 1, most = 1): this {
    for (const { id } of runs)
      if (!this.#bounds.has(`${measure} ${id}`))
        this.#bounds.set(`${measure} ${id}`, { id, measure, least, most });
    return this;
  }

  timesOf(measure: Measure, id: string, after: Graph): number {
    return MEASURES[measure](after.runs.get(id)) - MEASURES[measure](this.before.runs.get(id));
  }

  /** The parts that have happened. */
  done(after: Graph): string[] {
    return this.#describe(after, (times) => times > 0);
  }

  lacking(after: Graph, except?: Measure): string[] {
    return this.#describe(after, (times, { least, measure }) => times < least && measure !== except);
  }

  /** What has happened too often, or to a run that the call has nothing to do with. */
  excess(after: Graph): string[] {
    const strays = after.all.flatMap((run) => {
      const measures: Measure[] = ['sent back', 'compensated'];
      // A child follows its parent, which has laws of its own.
      if (run.parentId === undefined) measures.push('cancelled', 'created');
      return measures
        .filter((measure) => measure !== 'compensated' || this.timesOf('cancelled', run.id, after) === 0)
        .filter(
          (measure) => !this.#bounds.has(`${measure} ${run.id}`) && this.timesOf(measure, run.id, after) > 0,
        )
        .map((measure) => `${run.id} ${measure}`);
    });
    return [...this.#describe(after, (times, { most }) => times > most), ...strays];
  }

  /** Runs that it sent back too soon: they failed again for want of a run that it had yet to bring back. */
  premature(after: Graph): string[] {
    return after.all
      .filter(({ id, status }) => status === 'failed' && this.timesOf('sent back', id, after) > 0)
      .flatMap(({ id, error }) =>
        (error?.dependencies ?? [])
          .filter((other) => other.status === 'failed' && after.runs.get(other.id)?.status === 'completed')
          .map((other) => `${id} before ${other.id}`),
      );
  }

  #describe(after: Graph, isWanted: (times: number, bounds: Bounds) => boolean): string[] {
    return [...this.#bounds.values()].flatMap((bounds) => {
      const { id, measure } = bounds;
      const times = this.timesOf(measure, id, after);
      return isWanted(times, bounds) ? `${id} ${measure} ${times} times` : [];
    });
  }
}
