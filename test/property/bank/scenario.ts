import fc from 'fast-check';

type ValueOf<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;

const oneOf = <const Value>(...values: Value[]) => fc.constantFrom(...values);
const rarely = oneOf(false, false, false, true);

/** How the bank treats one request. Attempts time out after 2 s, and undoing waits 10 s more. */
const conduct = fc.record({
  answer: oneOf('charge', 'charge', 'charge', 'charge', 'charge', 'decline', 'error'),
  seconds: oneOf(0, 0, 0, 0, 1, 5, 30),
  /** The money moves at once, and only the answer is slow. */
  actsFirst: fc.boolean(),
  heedsAbort: rarely,
});

export const PROMPT: Conduct = { answer: 'charge', seconds: 0, actsFirst: true, heedsAbort: false };

const running = { hasTimeout: fc.boolean(), maxAttempts: oneOf(1, 2) };
const items = fc.integer({ min: 1, max: 4 });

const script = fc.record({
  kind: oneOf('script'),
  ...running,
  items,
  /** What it does for each item. */
  calls: fc.array(oneOf('charge', 'charge', 'charge', 'charge', 'child', 'delay'), {
    minLength: 1,
    maxLength: 3,
  }),
  naming: oneOf('shared', 'shared', 'args', 'own'),
  order: oneOf('in turn', 'in turn', 'together', 'race'),
  onError: oneOf('throw', 'throw at the end', 'throw at the end', 'go on'),
  chargesInCatch: rarely,
  closing: oneOf('nothing', 'charge', 'delay'),
});

const stage = fc.oneof(
  { weight: 1, arbitrary: fc.record({ kind: oneOf('step', 'child'), ...running }) },
  { weight: 1, arbitrary: fc.record({ kind: oneOf('parallel'), ...running, items }) },
  {
    weight: 1,
    arbitrary: fc.record({
      kind: oneOf('forEach'),
      ...running,
      items,
      mode: oneOf('all', 'any', 'quorum', 'settled'),
      concurrency: oneOf(4, 2, 1),
    }),
  },
  { weight: 3, arbitrary: script },
);

const plan = fc.record({
  stages: fc.array(stage, { minLength: 1, maxLength: 3 }),
  laps: oneOf(1, 1, 2),
  compensateOnFailure: rarely,
  child: fc.record({ ...running, compensateOnFailure: fc.boolean(), lingers: fc.boolean() }),
});

/** `isHasty` makes the next move without letting the engine come to rest. */
const move = (weight: number, fields: object) => ({
  weight,
  arbitrary: fc.record({ ...fields, isHasty: rarely }) as fc.Arbitrary<Record<string, unknown>>,
});

const moves = fc.array(
  fc.oneof(
    move(5, { is: oneOf('wait'), seconds: oneOf(1, 2, 3, 6, 40) }),
    move(5, { is: oneOf('retry'), dependencies: fc.boolean() }),
    move(2, { is: oneOf('rerun'), place: fc.nat(11), interrupt: fc.boolean() }),
    move(1, { is: oneOf('rerun the quote') }),
    move(1, { is: oneOf('crash') }),
    move(1, { is: oneOf('crash at a request'), after: fc.nat(3) }),
    move(1, { is: oneOf('deploy'), release: oneOf('logging', 'logging', 'reversed', 'first', 'gone') }),
    move(1, { is: oneOf('cancel', 'compensate') }),
    move(1, { is: oneOf('outage') }),
  ),
  { maxLength: 10, size: 'max' },
);

const anything = fc.record({
  plan,
  /** One for each request in turn. Later requests succeed at once. */
  conducts: fc.array(conduct, { maxLength: 16, size: 'max' }),
  moves,
  /** Made just after the run has been told to undo its work. */
  lastMove: oneOf('nothing', 'nothing', 'crash', 'crash at a request'),
  endsInOutage: rarely,
  isForgetful: fc.boolean(),
  concurrency: oneOf(100, 100, 100, 2),
});

/** A loop that is retried again and again, where calls can most easily be taken for one another. */
const retriedLoop = fc
  .record({
    rest: anything,
    loop: script,
    declines: fc.array(oneOf(false, false, true), { maxLength: 20, size: 'max' }),
    retries: oneOf(1, 2, 4),
  })
  .map(({ rest, loop, declines, retries }) => ({
    ...rest,
    plan: {
      ...rest.plan,
      stages: [{ ...loop, items: loop.items + 1, calls: ['charge' as const, ...loop.calls.slice(1)] }],
      compensateOnFailure: false,
    },
    conducts: declines.map((is) => ({ ...PROMPT, ...(is && { answer: 'decline' as const }) })),
    moves: [
      ...rest.moves.slice(0, 2),
      ...Array.from({ length: retries }, () => [
        { is: 'retry', dependencies: true },
        { is: 'wait', seconds: 6 },
      ]).flat(),
    ] as typeof rest.moves,
  }));

export const scenario = fc.oneof({ weight: 2, arbitrary: anything }, { weight: 1, arbitrary: retriedLoop });

export type Scenario = ValueOf<typeof anything>;
export type Plan = Scenario['plan'];
export type Conduct = ValueOf<typeof conduct>;
