import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { Stragglers } from '../../../src/engine/runs/stragglers.js';
import { UndoStack } from '../../../src/engine/runs/undo-stack.js';
import { EarlierCalls } from '../../../src/rules/script/earlier-calls.js';
import { scenario } from './scenario.js';
import { play } from './trial.js';

const SCENARIOS = fc.sample(scenario, { seed: 1, numRuns: 2000 });
const RETRIED_LOOP = /"naming":"shared","order":"in turn","onError":"throw at the end".*"decline".*"retry"/;

afterEach(() => vi.restoreAllMocks());

/** After a retry, a call has the key of the one with its name and number. */
const countingCalls = () => vi.spyOn(EarlierCalls.prototype, 'lineageOf').mockReturnValue(undefined);

/** After a retry, every call has a new key. */
const renewingKeys = () =>
  vi
    .spyOn(EarlierCalls.prototype, 'lineageOf')
    .mockImplementation(({ name, occurrence }) => ({ slot: `new/${occurrence}:${name}` }));

const forgettingLateHandlers = () => vi.spyOn(Stragglers.prototype, 'follow').mockReturnValue();

/** Each attempt that succeeds is undone under a key of its own. */
function undoingEachAttempt() {
  const { push } = UndoStack.prototype;
  vi.spyOn(UndoStack.prototype, 'push').mockImplementation(function (run, fields) {
    push.call(this, run, { ...fields, pass: 1000 + run.record.context.undos });
  });
}

const leavingListedUndos = () => vi.spyOn(UndoStack.prototype, 'reopenListed').mockReturnValue([]);

/** To save time, it plays only the scenarios whose JSON has what it `needs`. */
async function firstToShow(symptom: RegExp, needs: RegExp) {
  for (const one of SCENARIOS.filter((one) => needs.test(JSON.stringify(one)))) {
    const message = await play(one).catch((error) => error.message);
    if (message && symptom.test(message)) return one;
  }
}

test.each([
  ['a key that passes to another item', countingCalls, /^One key for two pieces of work/, RETRIED_LOOP],
  ['a retry that pays again', renewingKeys, /^Charged again under a new key/, RETRIED_LOOP],
  ['a late success that is forgotten', forgettingLateHandlers, /^Neither refunded nor listed/, /"seconds":5/],
  ['a refund for each attempt', undoingEachAttempt, /^Refunded twice/, /"(step|script)","hasTimeout":true/],
  ['an undo that is never tried again', leavingListedUndos, /^Still listed/, /"endsInOutage":true/],
])('the bank catches %s', async (_, plant, symptom, needs) => {
  plant();
  const found = await firstToShow(symptom, needs);
  expect(found).toBeDefined();
  vi.restoreAllMocks();
  await play(found);
});
