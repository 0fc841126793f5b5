import { beforeAll, describe, expect, test, vi } from 'vitest';
import type { InspectionEvent } from 'xstate';
import { STEP_CHARTS } from '../../machines/steps/index.js';
import { edgesTaken, transitionsTaken } from './harness/coverage.js';
import type { Model } from './harness/model.js';
import { eventOf, graphOf, novelPaths, REMEMBERED_EVENTS, type Step, successPaths } from './harness/paths.js';
import { playAll, playRemembering } from './harness/play.js';
import { DISTURBANCES, stepModel } from './harness/step-model.js';
import { transitionsRequired } from './harness/transitions.js';
import { compensationModels } from './kinds/compensation.js';
import { growingBackoff, oneAttempt } from './kinds/handler.js';
import { KINDS } from './kinds/index.js';
import { MACHINE_ONLY } from './machine-only.js';

type Played = InspectionEvent[][];

/** Each is played once, by whichever test asks first, so that each test can also run alone. */
function once<Value>(compute: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= compute();
    return value;
  };
}

// Set this to play every path in every way, which takes several minutes.
const IS_EXHAUSTIVE = process.env.WAITSTATE_ALL_PATHS !== undefined;

function sample(paths: Step[][], seen?: Set<string>): Step[][] {
  return IS_EXHAUSTIVE ? paths : novelPaths(paths, seen);
}

function playUninspected(model: Model, paths: Step[][]): Promise<string[]> {
  return playRemembering(model, IS_EXHAUSTIVE ? paths : successPaths(paths));
}

/** Adds the tests of one model. Only what was played with restarts counts as coverage. */
function testEveryEdge(model: Model, seenInOneEngine?: Set<string>): () => Promise<Played> {
  const graph = once(() => graphOf(model));
  const restarted = once(() => playAll(model, graph().paths, true));
  test(`${model.name}: follows the rules along every edge, with a restart after each move`, async () => {
    expect(new Set((await restarted()).flatMap(edgesTaken))).toEqual(graph().edges);
    await playAll(model, sample(graph().paths, seenInOneEngine), false);
  });
  test(`${model.name}: follows the rules along every success, with no observer`, async () => {
    await playUninspected(model, graph().paths);
  });
  return restarted;
}

async function gaps(part: string, plays: (() => Promise<Played>)[]): Promise<string[]> {
  const missing = transitionsRequired(part);
  for (const play of plays)
    for (const label of (await play()).flatMap(transitionsTaken)) missing.delete(label);
  return [...missing].sort();
}

// Opening a store that holds a blocked run warns.
beforeAll(() => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  return () => warn.mockRestore();
});

// A handler that is let settle before its step is undone has transitions of its own.
const compensationPlays = [];

describe('compensation', () => {
  compensationPlays.push(...compensationModels.map((model) => testEveryEdge(model)));
  test.each(['compensation', 'root'])('every transition of %s is covered', async (part) => {
    expect(await gaps(part, compensationPlays)).toEqual([]);
  });
});

describe.each(Object.keys(STEP_CHARTS))('%s', (kind) => {
  const { scenarios = [], disturbed = [] } = KINDS[kind] ?? {};
  const seenInOneEngine = new Set<string>();
  const plays = [...scenarios, ...disturbed].map((one) => testEveryEdge(stepModel(one), seenInOneEngine));

  // Disturbances multiply the paths, so of these only the ones that reach something new are played.
  const samples = once(() => {
    const seen = new Set<string>();
    for (const scenario of disturbed) novelPaths(graphOf(stepModel(scenario)).paths, seen);
    const sampleOf = (model: Model) => ({ model, paths: sample(graphOf(model).paths, seen) });
    return Object.values(DISTURBANCES).map((around) =>
      disturbed.map((one) => sampleOf(stepModel(one, around))),
    );
  });
  for (const [index, [title, { undoes, hasDeadline }]] of Object.entries(DISTURBANCES).entries()) {
    const play = async (restarts: boolean) => {
      const played: Played = [];
      for (const { model, paths } of samples()[index])
        played.push(...(await playAll(model, paths, restarts)));
      return played;
    };
    const restarted = once(() => play(true));
    plays.push(restarted);
    test(`follows the rules when ${title}`, async () => {
      expect(await restarted()).not.toHaveLength(0);
      if (IS_EXHAUSTIVE || !(undoes || hasDeadline)) await play(false);
      for (const { model, paths } of samples()[index]) await playUninspected(model, paths);
    });
  }

  test('every transition is covered, in every phase', async () => {
    const all = kind === 'step' || kind === 'script' ? [...plays, ...compensationPlays] : plays;
    const advice = `add to the scenarios of "${kind}" in test/model/kinds`;
    expect(await gaps(kind, all), advice).toEqual((MACHINE_ONLY[kind] ?? []).toSorted());
  });
});

test.each(REMEMBERED_EVENTS)('%s is taken from memory, to where the machine would go', async (event) => {
  const scenarios = ['step', 'wait', 'forEach', 'script'].flatMap((kind) => KINDS[kind].scenarios);
  const models = scenarios.map((one) =>
    stepModel(one, event === 'undo.added' ? DISTURBANCES.undone : undefined),
  );
  const taken = new Set<string>();
  for (const model of models) {
    if (taken.has(event)) break;
    const paths = graphOf(model).paths.filter((path) =>
      path.some(({ edges }) => edges.map(eventOf).includes(event)),
    );
    for (const edge of await playRemembering(model, paths.slice(0, 5))) taken.add(eventOf(edge));
  }
  expect(taken).toContain(event);
});

describe('the checks can fail', () => {
  const [single, backoff] = [oneAttempt, growingBackoff].map((scenario) => stepModel(scenario));

  test('transitions that need an option are required before any scenario uses it', async () => {
    expect(await gaps('step', [])).toEqual(
      expect.arrayContaining([
        'subject.running --step.jumped [namesStep]--> before',
        'subject.running --cancel [isHandlerRunning]--> cancelling.settling',
        'subject.running --step.failed [isHandlerRunning]--> failing.settling',
      ]),
    );
    expect(await gaps('wait', [])).toContain('subject.waiting --timer.fired--> subject.met');
    expect(await gaps('gate', [])).toContain('subject.waiting --gate.rejected--> failing');
    expect(await gaps('compensation', [])).toContain(
      'cancelling.choosing --always [else]--> cancelling.onCancel',
    );
  });

  test('a guarded branch that no path takes is named', async () => {
    const missing = await gaps('step', [() => playAll(single, graphOf(single).paths, false)]);
    expect(missing).toContain('subject.running --attempt.failed [hasAttemptsLeft]--> subject.backoff');
    expect(missing).not.toContain('subject.running --attempt.failed [else]--> failed');
  });

  test('a transition counts only in the phase where an actor took it', async () => {
    const cancelsBackoff = (path) => path.at(-1).edges[0].match(/^subject.backoff .* --cancel/);
    const played = await playAll(
      backoff,
      graphOf(backoff).paths.filter((path) => !cancelsBackoff(path)),
      false,
    );
    const missing = await gaps('step', [async () => played]);
    expect(missing).toContain('subject.backoff --cancel--> cancelled');
    expect(missing).not.toContain('subject.running --cancel--> cancelled');
    expect(new Set(played.flatMap(edgesTaken))).not.toEqual(graphOf(backoff).edges);
  });

  test('an engine that takes no transition from memory is caught', async () => {
    const paths = successPaths(graphOf(single).paths);
    expect(new Set(await playRemembering(single, paths)).size, 'one for each step').toBe(3);
    await expect(playRemembering(single, paths, true)).rejects.toThrow('the edges taken from memory');
  });

  test('an engine that breaks the rules is caught, with the moves that led there', async () => {
    const givesUpEarly = { ...backoff, build: single.build };
    const path = graphOf(backoff).paths.find(([, second]) => second.move === 'it throws');
    await expect(playAll(givesUpEarly, [path], false)).rejects.toThrow(
      'After dispatch > arrive > it throws: ',
    );
  });
});
