/** Work that may be long. It yields wherever the event loop may have a turn; nothing else changes meanwhile. */
export type Work<Result = void> = Generator<void, Result, void>;

/** Does the work with no pause, so that all of it sees one commit of a store that another process writes. */
export function drain<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
