// Writes generated values to every place in a store that holds one, or reads them back. Exits with 1 if any differs.
import assert from 'node:assert';
import fc from 'fast-check';
import { addExtension } from 'msgpackr';
import { type Client, connect, NonRetryableError, openEngine, workflow } from 'waitstate';
import { anyText, keysWith, objectsOf, valuesWith, wellFormedText, wideValues } from './awkward.js';

const { path, task, seed, numRuns, hasExtensions } = JSON.parse(process.argv[2]);

if (hasExtensions) {
  const wrong = { write: () => 'wrong', read: () => 'wrong' };
  for (let type = 0; type < 256; type++) addExtension({ type, ...wrong });
  for (const Class of [Date, Set, Uint8Array, Object]) addExtension({ Class, type: 87, ...wrong });
}

const isShort = (text: string) => text.length <= 200;
const key = keysWith(anyText);
const value = valuesWith(
  key,
  anyText,
  fc.constant(-0),
  fc.constantFrom(new URL('https://example.com/é'), new Float32Array([0.5])),
);
const generated = fc.record({
  value,
  // A key at the top is private if it starts with "_", and only a step sees it.
  top: objectsOf(key, value),
  tags: objectsOf(
    keysWith(wellFormedText).filter((name) => name !== '' && isShort(name)),
    wellFormedText.filter(isShort),
  ),
  message: anyText,
  fields: objectsOf(key.filter(isShort), fc.oneof(anyText.filter(isShort), fc.double())),
});
const cases = fc.sample(generated, { seed, numRuns });
cases.push({ ...cases[0], value: wideValues() });

const same = (actual: unknown, expected: unknown, place: string, index: number) => {
  try {
    assert.deepStrictEqual(actual, expected);
  } catch (cause) {
    throw new Error(`Case ${index} of seed ${seed} differs in ${place}.`, { cause });
  }
};

const seen = new Map<string, object>();
const look = (state) => void seen.set(state.id, { ...state });
const produce = ({ index }) => ({ made: cases[index].value });
const parked = (name: string) => workflow(name).waitForSignal('go').step('look', look);

/** Each parks with its value stored, and `go` lets it finish. */
interface Place {
  readonly flow;
  /** Set if it is sent while no engine runs. */
  readonly isQueued?: boolean;
  input?(given): object;
  send?(client: Client, id: string, given): Promise<void>;
  check(
    found: { state; details; id: string; client },
    given,
  ): Promise<[unknown, unknown]> | [unknown, unknown];
}

const asInput = {
  input: ({ value, top }) => ({ ...top, given: value }),
  check: ({ state: { index: _, id: _id, go: _go, ...state }, details }, { value, top, tags }) => [
    [state, details.tags ?? {}],
    [{ ...top, given: value }, tags],
  ],
} satisfies Partial<Place>;
const asSignal = {
  send: (client, id, { value }) => client.signal(id, 'data', { value }),
  check: ({ state }, { value }) => [state.data, { value }],
} satisfies Partial<Place>;
const takesSignal = (name: string) =>
  workflow(name).waitForSignal('go').waitForSignal('data', { resultKey: 'data' }).step('look', look);
const asMade = { check: ({ state }, { value }) => [state.made, value] } satisfies Partial<Place>;

const places: Place[] = [
  { flow: parked('input and tags'), ...asInput },
  { flow: parked('a queued dispatch'), isQueued: true, ...asInput },
  { flow: takesSignal('a signal'), ...asSignal },
  { flow: takesSignal('a queued signal'), isQueued: true, ...asSignal },
  { flow: workflow('a patch').step('make', produce).waitForSignal('go').step('look', look), ...asMade },
  {
    flow: workflow('an item')
      .step('list', ({ index }) => ({ rows: [index] }))
      .forEach('rows', (index) => produce({ index }), { name: 'items', resultKey: 'items' })
      .waitForSignal('go')
      .step('look', look),
    check: ({ state }, { value }) => [state.items.results[0].output, { made: value }],
  },
  {
    flow: workflow('an outcome')
      .script('script', async (state, run) => {
        const outcome = await run.step('make', () => (task === 'write' ? produce(state) : { made: 'again' }));
        await run.waitForSignal('go');
        return outcome;
      })
      .step('look', look),
    ...asMade,
  },
  {
    flow: workflow('a chunk')
      .step('emit', (state, { emit }) => emit(produce(state)))
      .waitForSignal('go'),
    async check({ client, id }, { value }) {
      const chunks = [];
      for await (const { data } of client.stream(id)) chunks.push(data);
      return [chunks, [{ made: value }]];
    },
  },
  {
    flow: workflow('an error').step('throw', ({ index }) => {
      throw Object.assign(new NonRetryableError(cases[index].message), cases[index].fields);
    }),
    check: ({ details: { error } }, { message, fields }) => [
      [error.message, error.fields ?? {}],
      [message, fields],
    ],
  },
];

const all = places.flatMap((place, number) =>
  cases.map((given, index) => ({ place, given, index, id: `${number}-${index}` })),
);
const [shuffled] = fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), { seed, numRuns: 1 });
const workflows = places.map(({ flow }) => flow);

async function start(client: Client, { place, given, index, id }): Promise<void> {
  await client.dispatch(place.flow.name, { ...place.input?.(given), index, id }, { id, tags: given.tags });
  await place.send?.(client, id, given);
}

if (task === 'write') {
  const engine = await openEngine({ path, workflows });
  const [queued, direct] = [true, undefined].map((is) =>
    shuffled.filter(({ place }) => place.isQueued === is),
  );
  await Promise.all(direct.map((one) => start(engine, one)));
  while ((await engine.list({ status: 'running', limit: 1 })).runs.length > 0)
    await new Promise(setImmediate);
  await engine.close();
  const connection = await connect({ path });
  await Promise.all(queued.map((one) => start(connection, one)));
  await connection.close();
} else {
  const client = await openEngine({ path, workflows });
  const checks = all.map(async ({ place, given, index, id }) => {
    if (place.flow.name !== 'an error') {
      await client.signal(id, 'go');
      await client.result(id);
    }
    const found = { state: seen.get(id), details: await client.status(id), id, client };
    same(...(await place.check(found, given)), place.flow.name, index);
  });
  await Promise.all(checks);
  await client.close();
  console.log(`${all.length} values are equal`);
}
