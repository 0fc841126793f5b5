import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import * as first from 'waitstate';
import { testEngine } from '../support/engines.js';
import { simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { codeOf, eventually } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

let second: typeof first;

beforeAll(async () => {
  vi.resetModules();
  second = await import('waitstate');
  expect(second.workflow).not.toBe(first.workflow);
});

test('definitions, jumps and errors of a second copy of the package work', async () => {
  const attempts: [string, number][] = [];
  const { sim, engine } = await simulate();
  const child = second.workflow('child').step('call', (_, { attempt }) => {
    attempts.push(['call', sim.elapsed]);
    if (attempt === 1) throw new second.RetryAfterError('Busy.', '1h');
  });
  const flow = second
    .workflow('flow')
    .runWorkflow(child)
    .step('choose', () => second.jumpTo('refuse'), { branches: ['refuse'] })
    .step('skipped', () => void attempts.push(['skipped', 0]))
    .step('refuse', () => {
      attempts.push(['refuse', sim.elapsed]);
      throw new second.NonRetryableError('No.');
    });
  const outcome = engine.result(await engine.dispatch(flow)).catch((error) => error);
  await sim.advance(7_200_000);
  expect(await outcome).toBeInstanceOf(second.WaitstateError);
  expect(attempts).toEqual([
    ['call', 0],
    ['call', 3_600_000],
    ['refuse', 3_600_000],
  ]);
});

test('a subclass of an error matches only its own instances', () => {
  class Declined extends first.NonRetryableError {}
  expect([new Declined(), new first.NonRetryableError()].map((one) => one instanceof Declined)).toEqual([
    true,
    false,
  ]);
  expect(new Declined()).toBeInstanceOf(second.NonRetryableError);
  expect(new Error()).not.toBeInstanceOf(first.NonRetryableError);
});

describe('a shared engine', () => {
  const edition = (copy: typeof first, text: string) => copy.workflow('greet').step('say', () => ({ text }));
  async function open(copy: typeof first, path: string, options = {}) {
    const engine = await copy.openEngine({ path, shared: true, ...options });
    onTestFinished(() => engine.close());
    return engine;
  }

  test('is one for every opener, copy and spelling of the path, and takes each of their definitions', async () => {
    const base = tempDirectory();
    symlinkSync(base, join(base, 'link'));
    const [old, edited] = [edition(first, 'old'), edition(second, 'edited')];
    const [one, two] = await Promise.all([
      open(first, join(base, 'store'), { workflows: [old] }),
      open(second, join(base, 'link/store/'), { workflows: [edited] }),
    ]);
    expect(two).toBe(one);
    for (const flow of [old, edited])
      expect(await one.result(await one.dispatch(flow))).toEqual({ text: 'edited' });
    expect(await codeOf(one.dispatch(edition(first, 'never registered')))).toBe('invalid_definition');
  });

  test('is opened anew once it has begun to close', async () => {
    const path = tempDirectory();
    const closing = await open(first, path);
    void closing.close();
    const engine = await open(second, path);
    expect(await engine.result(await engine.dispatch(edition(first, 'again')))).toEqual({ text: 'again' });
  });

  test('is never one that was opened without the flag, nor given to an opener without it', async () => {
    const [plain, shared] = [tempDirectory(), tempDirectory()];
    await testEngine({ path: plain });
    await open(first, shared);
    expect(await codeOf(first.openEngine({ path: plain, shared: true }))).toBe('store_locked');
    expect(await codeOf(first.openEngine({ path: shared }))).toBe('store_locked');
  });

  test('warns an opener whose options it cannot take', async () => {
    const warnings = gatherWarnings();
    const path = tempDirectory();
    for (const concurrency of [2, 2, 3]) await open(first, path, { concurrency });
    expect(warnings).toEqual([expect.stringMatching(/^WAITSTATE_SHARED: .* keeps the options/)]);
  });
});

test('a standby that waits for its own process warns, and still takes over', async () => {
  const warnings = gatherWarnings();
  const path = tempDirectory();
  const owner = await testEngine({ path });
  const standby = second.openEngine({ path, whenLocked: 'wait' });
  await eventually(() =>
    expect(warnings).toEqual([expect.stringMatching(/^WAITSTATE_STANDBY: .*shared: true/)]),
  );
  await owner.close();
  await (await standby).close();
});

test.each([{ correlationKey: 'link' }, { match: { link: new URL('https://example.com') } }])(
  'a signal with an encoded value fits %j, though another copy was loaded later',
  async (options) => {
    const { sim, engine } = await simulate();
    const data = { link: new URL('https://example.com') };
    const id = await engine.dispatch(first.workflow('flow').waitForSignal('go', options), data);
    await engine.signal(id, 'go', data);
    await sim.idle();
    expect((await engine.status(id)).status).toBe('completed');
  },
);
