import { expect } from 'vitest';
import type { InspectionEvent } from 'xstate';
import { isFinished } from '../../../src/contract/statuses.js';
import { codeOf } from '../../support/until.js';
import { edgesTaken } from './coverage.js';
import { type Model, RUN } from './model.js';
import { isSuccess, type Step } from './paths.js';
import { type Manner, World } from './world.js';

export async function playAll(model: Model, paths: readonly Step[][], restarts: boolean) {
  const played: InspectionEvent[][] = [];
  for (const path of paths) played.push((await play(model, path, { restarts, isInspected: true })).inspected);
  return played;
}

/**
 * Plays with no `inspect`, so that the engine may use remembered transitions. A run must take the successes
 * that it begins with from memory, once another has led the way. Gives all the edges that were taken so.
 */
export async function playRemembering(model: Model, paths: readonly Step[][], isInspected = false) {
  const remembered: string[] = [];
  for (const path of paths) {
    const edges = path.flatMap((step) => step.edges);
    const end = edges.findIndex((edge) => !isSuccess(edge));
    const expected = edges.slice(0, end < 0 ? undefined : end).slice(0, model.maxRemembered);
    const manner = { restarts: false, isInspected };
    let world = await play(model, path, manner);
    if (world.remembered.length < edges.length) world = await play(model, path, manner);
    const story = path.map(({ move }) => move).join(' > ');
    const first = world.remembered.slice(0, expected.length);
    expect(first, `the edges taken from memory along ${story}`).toEqual(expected);
    remembered.push(...world.remembered);
  }
  return remembered;
}

/** Drives a new engine along a path, checking it after each move. */
async function play(model: Model, path: readonly Step[], manner: Manner): Promise<World> {
  const world = new World(model, manner);
  const story = ['dispatch'];
  const edges: string[] = [];
  let situation = model.opening;
  const checkAndGoOn = async (restartEdges: readonly string[] = []) => {
    await world.settle();
    await check(world, model, situation, edges);
    const before = restartEdges.length > 0 && (await shownBy(world));
    if (!(await world.gap())) return;
    story.push('restart');
    edges.push(...restartEdges);
    await check(world, model, situation, edges);
    if (before) expect(await shownBy(world), 'what a replay shows').toEqual(before);
  };

  try {
    await world.open();
    await model.arrange?.(world);
    await world.engine.dispatch(world.workflow, model.input, { id: RUN });
    await checkAndGoOn();
    for (const step of path) {
      const turn = model.turnsFrom(situation).find(({ name }) => name === step.move);
      story.push(step.move);
      if (turn === undefined) throw new Error('The move is not on offer: `key` merges facts that differ.');
      situation = turn.next;
      world.pass = situation.pass;
      await turn.cause(world);
      edges.push(...step.edges);
      await checkAndGoOn(step.restartEdges);
    }
    return world;
  } catch (error) {
    error.message = `After ${story.join(' > ')}: ${error.message}`;
    throw error;
  } finally {
    await world.close();
  }
}

const shownBy = ({ engine }: World) => Promise.all([engine.status(RUN), engine.timeline(RUN)]);

async function check(world: World, model: Model, situation: Model['opening'], edges: string[]) {
  const { engine, undone } = world;
  const { error: expectedError, ...expected } = model.expected(situation, world.clock.now);
  // A model's facts leave out the signals that do not count, so other tests check `unconsumedSignals`.
  const { createdAt: _created, unconsumedSignals: _held, ...shown } = await engine.status(RUN);
  const { updatedAt, finishedAt, error, ...run } = shown;
  expect(finishedAt).toEqual(isFinished(run.status) ? updatedAt : undefined);
  expect({ run, handlers: world.handlers(), undone }).toEqual(expected);
  if (expectedError) expect(error).toMatchObject(expectedError);
  else expect(error).toBeUndefined();

  if (run.status === 'completed') expect(await engine.result(RUN)).toEqual(expected.run.state);
  if (run.status === 'failed') expect(await codeOf(engine.result(RUN))).toBe(error.code);
  if (run.status === 'cancelled') expect(await codeOf(engine.result(RUN))).toBe('cancelled');

  const keys = [...world.idempotencyKeys.values()].flatMap((ofOneHandler) => [...ofOneHandler]);
  expect(keys, 'one idempotency key for each handler and pass').toHaveLength(world.idempotencyKeys.size);
  expect(new Set(keys).size, 'no idempotency key shared').toBe(keys.length);

  await model.check?.(world, situation);
  if (world.manner.isInspected)
    expect(edgesTaken(world.inspected), 'the edges that the actor took').toEqual(edges);
}
