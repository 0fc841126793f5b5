import { WaitstateError } from '../contract/errors.js';
import { type OptionRule, object, readOptions, readValue, rule } from '../contract/options.js';
import type { DispatchCommand } from '../rules/commands.js';
import { aboutEntry } from '../rules/entries.js';
import { describeThrown, isInstance } from '../rules/thrown.js';
import { inputBytesOf } from './pending-calls.js';

// A short list is copied at once, as the arguments of any call are. A long one would hold up the event loop.
const COPIED_AT_ONCE = 1000;

const anything: OptionRule<unknown> = { expected: 'anything', parse: (value) => value };
const RULES = {
  workflow: anything,
  input: anything,
  id: anything,
  ifExists: anything,
  priority: anything,
  tags: anything,
};
const list = rule<readonly unknown[]>(
  'an array of { workflow, input, id, ifExists, priority, tags }',
  Array.isArray,
);

/** Reads an entry as the arguments of one `dispatch`. */
export function asDispatch(
  read: (workflow: unknown, input: unknown, options: object) => DispatchCommand,
): (entry: object) => DispatchCommand {
  return (entry) => {
    const { workflow, input, ...options } = readOptions(entry, RULES, 'dispatch');
    return read(workflow, input, options);
  };
}

/** Can be gone through once. Entries far down the list are read, and may be refused, only then. */
export function readEntries(
  given: unknown,
  read: (entry: object) => DispatchCommand,
): Iterable<DispatchCommand> {
  const entries = Array.from(readValue(given, list, 'dispatchMany: the entries'));
  const readOne = (entry: unknown, index: number): DispatchCommand => {
    try {
      return read(readValue(entry, object, 'it'));
    } catch (thrown) {
      if (isInstance(thrown, WaitstateError)) throw aboutEntry(index, thrown);
      const problem = `it could not be read: ${describeThrown(thrown).message}`;
      throw aboutEntry(index, new WaitstateError('invalid_argument', problem));
    }
  };
  const first = entries.slice(0, COPIED_AT_ONCE).map(readOne);
  const all = (function* () {
    yield* first;
    for (let index = first.length; index < entries.length; index++) {
      yield readOne(entries[index], index);
      entries[index] = undefined;
    }
  })();
  // The rest are taken to be like those that have been read.
  const firstBytes = inputBytesOf({ type: 'dispatchMany', entries: first });
  return Object.assign(all, {
    sizeBytes: Math.ceil(firstBytes * Math.max(1, entries.length / COPIED_AT_ONCE)),
  });
}
