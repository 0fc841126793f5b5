import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Engine } from '../contract/api.js';
import { WaitstateError } from '../contract/errors.js';
import { duration, object, readOptions, readValue, rule } from '../contract/options.js';
import { readSettings } from '../engine/settings.js';
import type { TestEngine, TestEngineOptions } from './api.js';
import { Rig } from './rig.js';

const DEFAULT_IDLE_TIMEOUT_MS = 4000;

const FORWARDED = [
  'dispatch',
  'dispatchMany',
  'schedules',
  'pauseSchedule',
  'resumeSchedule',
  'backfill',
  'status',
  'list',
  'explain',
  'timeline',
  'cancel',
  'retry',
  'compensate',
  'rerun',
  'fork',
  'history',
  'cancelMany',
  'retryMany',
  'rerunMany',
  'signal',
  'approve',
  'reject',
  'submitInput',
  'pause',
  'resume',
  'pauseQueue',
  'resumeQueue',
  'backup',
  'stats',
  'register',
  'snapshot',
  'prune',
] as const satisfies readonly (keyof Engine)[];

const date = rule<Date>(
  'a valid Date, from 1970 on',
  (value) => value instanceof Date && value.getTime() >= 0,
);
const array = rule<readonly unknown[]>('an array of workflows', Array.isArray);
const stepNames = rule<readonly string[]>(
  'an array of step names',
  (value) => Array.isArray(value) && value.every((name) => typeof name === 'string'),
);

/** Opens the real engine on a temporary store, with a manual clock. Close it, or declare it with `await using`. */
export async function createTestEngine(options: TestEngineOptions = {}): Promise<TestEngine> {
  const where = 'createTestEngine';
  const { now, idleTimeout, ...rest } = readValue(
    options,
    object,
    `${where}: the options`,
  ) as TestEngineOptions;
  const own = readOptions({ now, idleTimeout }, { now: date, idleTimeout: duration }, where);
  if ('path' in rest)
    throw new WaitstateError(
      'invalid_argument',
      `${where}: there is no option "path". It makes its own store, and removes it.`,
    );
  // The mark of the fake timers in Vitest, Jest and Sinon.
  if ('clock' in setImmediate)
    throw new WaitstateError(
      'invalid_argument',
      `${where}: setImmediate is faked, so the store would never answer. The engine has its own clock: fake only Date, or nothing.`,
    );
  const prefix = join(tmpdir(), 'waitstate-');
  const settings = readSettings({ ...rest, path: prefix });
  const rig = new Rig(
    { ...settings, path: await mkdtemp(prefix) },
    own.now?.getTime() ?? Date.now(),
    own.idleTimeout ?? DEFAULT_IDLE_TIMEOUT_MS,
  );
  try {
    await rig.open();
  } catch (error) {
    await rig.close();
    throw error;
  }
  return Object.assign(rig.facade, forwardedCalls(rig), ownCalls(rig));
}

function forwardedCalls(rig: Rig): Pick<Engine, (typeof FORWARDED)[number]> {
  const forward = (name: keyof Engine) => [
    name,
    (...args: unknown[]) => rig.call((engine) => Reflect.apply(engine[name], engine, args)),
  ];
  return Object.fromEntries(FORWARDED.map(forward));
}

function ownCalls(rig: Rig): Omit<TestEngine, (typeof FORWARDED)[number]> {
  const heldIn = (options: unknown, call: string) =>
    readOptions(options, { held: stepNames }, call).held ?? [];
  return {
    now: () => new Date(rig.now),
    runUntilIdle: async (options) => rig.runUntilIdle('runUntilIdle', heldIn(options, 'runUntilIdle')),
    advance: async (by, options) =>
      rig.advance(Math.round(readValue(by, duration, 'advance: the time')), heldIn(options, 'advance')),
    crash: async (options) =>
      rig.crash(readOptions(options, { workflows: array, schedules: object }, 'crash')),
    result: rig.result.bind(rig) as Engine['result'],
    stream: (id, options) => rig.stream(id, options),
    on: (...args: unknown[]) => rig.subscribe((engine) => Reflect.apply(engine.on, engine, args)),
    close: () => rig.close(),
    [Symbol.asyncDispose]: () => rig.close(),
  };
}
