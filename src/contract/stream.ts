export interface StreamOptions {
  /** The `cursor` of the last event that this reader had. By default it reads from the start. */
  after?: string | undefined;
  /** Merges in the runs below it, and ends when all have finished. */
  descendants?: boolean;
  /** Rejects the read with `aborted`. The run goes on. */
  signal?: AbortSignal;
}

interface Origin {
  /** Short text that is safe as the `id` of a server-sent event. Pass it as `after` to go on from here. */
  cursor: string;
  /** The run that wrote it. */
  id: string;
  step: string;
  /** Names the handler: the same for each of its attempts, and different for each run, step, pass, item and undo. */
  source: string;
}

/** A chunk that a handler emitted, or word that it is running again: drop all that came from its `source`. */
export type StreamEvent = (Origin & { type: 'data'; data: unknown }) | (Origin & { type: 'reset' });
