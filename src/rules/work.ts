/** Sets the work aside. It goes on after `resume` is called. */
export type Pause = (resume: () => void) => void;

/** Lets what follows from the work so far run, and goes on once little is unsaved. Yield it between large pieces. */
export const ROOM = Symbol('room');

/** Goes on after a turn of the event loop, in which all promises that can settle have. */
export const TURN = Symbol('turn');

/**
 * Work that may be long. Wherever it yields, other work may change runs and a commit may begin. So what
 * it has written by then must be safe to save, and what it has read may be out of date afterwards.
 */
// biome-ignore lint/suspicious/noConfusingVoidType: most yields have no value
export type Work<Result = void> = Generator<Pause | typeof ROOM | typeof TURN | void, Result, void>;

/** For work that never pauses. All of it sees one commit, also of a store that another process writes. */
export function drain<Result>(work: Soon<Result>): Result {
  if (!isWork(work)) return work;
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** A result, or the work that gives it. Most jobs need no pause, and a generator costs more than the rest of such a job. */
export type Soon<Result = void> = Result | Work<Result>;

export function isWork<Result>(soon: Soon<Result>): soon is Work<Result> {
  return (
    typeof soon === 'object' &&
    (soon as { [Symbol.toStringTag]?: string } | null)?.[Symbol.toStringTag] === 'Generator'
  );
}

export function* asWork<Result>(soon: Soon<Result>): Work<Result> {
  return isWork(soon) ? yield* soon : soon;
}

/** What `then` is to a promise, but at once if the first result is there. */
export function andThen<First, Result>(
  first: Soon<First>,
  next: (result: First) => Soon<Result>,
): Soon<Result> {
  return isWork(first) ? inTurn(first, next) : next(first);
}

function* inTurn<First, Result>(first: Work<First>, next: (result: First) => Soon<Result>): Work<Result> {
  return yield* asWork(next(yield* first));
}

/** What `await` is to an async function. */
export function* awaiting<Value>(promise: Promise<Value>): Work<Value> {
  let outcome = (): Value => undefined as Value;
  yield (resume) =>
    void promise
      .then(
        (value) => {
          outcome = () => value;
        },
        (error) => {
          outcome = () => {
            throw error;
          };
        },
      )
      .then(resume);
  return outcome();
}

export function* pausing(pause: Pause): Work {
  yield pause;
}

// biome-ignore lint/correctness/useYield: it has nothing to pause for
export function* instantly<Result>(job: () => Result): Work<Result> {
  return job();
}
