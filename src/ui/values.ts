import type { RunError } from '../contract/errors.js';
import { show } from '../contract/text.js';
import { parseJson, toJson } from '../operator/json.js';
import { mistake } from '../operator/mistake.js';
import { unknownRun } from '../rules/refusals.js';
import { copyOut } from '../state/copy.js';
import { publicState } from '../state/state.js';
import type { RunRecord } from '../store/run-record.js';
import { shownError } from '../views/error.js';
import type { RunSource } from '../views/source.js';
import { gatesOf } from './gates.js';
import { valueAtPath } from './preview.js';
import { entryOf } from './steps.js';

type Query = Readonly<Record<string, unknown>>;

const HEADLINES = ['code', 'message', 'step', 'stack', 'name'];

/** The values that a run shows, by the query's `of`. */
const ROOTS: Readonly<Record<string, (source: RunSource, run: RunRecord, query: Query) => unknown>> = {
  state: ({ store, decoder }, run) => copyOut(publicState(store.states.of(run).values), decoder),
  error: ({ decoder }, run) => run.error && copyOut(shownError(run, run.error), decoder),
  undo: ({ store }, { id }, { index }) => store.undoErrors.get(id, Number(index)),
  prompt: (source, run, query) =>
    [...gatesOf(source, run)].find(({ gateId }) => gateId === query.gateId)?.prompt,
  step: (source, { id }, { step }) => entryOf(source, id, step, undefined)?.patch,
  call(source, { id }, { step, cursor, index }) {
    const call = entryOf(source, id, step, cursor)?.calls?.[Number(index)];
    return call?.error ?? call?.value;
  },
};

export function recordOf(source: RunSource, id: string): RunRecord {
  const run = source.peek(id);
  if (run === undefined) throw unknownRun(id);
  return run;
}

/** `path` is a JSON array that leads to a part of the value. */
export function valueIn(source: RunSource, id: string, query: Query): unknown {
  const { of = 'state', path = '[]' } = query;
  const root = Object.hasOwn(ROOTS, String(of)) ? ROOTS[String(of)] : undefined;
  if (root === undefined) throw mistake(`A run has no value called ${show(of)}.`);
  const whole = root(source, recordOf(source, id), query);
  const part = query.part === 'details' && whole ? detailsOf(whole as RunError) : whole;
  return valueAtPath(part, [parseJson(String(path), 'The path')].flat());
}

/** The fields of an error that have no place of their own on the page. */
export function detailsOf(error: RunError): object {
  return Object.fromEntries(Object.entries(error).filter(([key]) => !HEADLINES.includes(key)));
}

/** A string as it is, and anything else as the command's JSON. */
export function textOf(value: unknown): string {
  return typeof value === 'string' || value === undefined ? String(value) : toJson(value);
}
