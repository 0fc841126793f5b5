import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test, vi } from 'vitest';
import { tempDirectory } from '../support/stores.js';

test('no user code sees the context of whoever imported the package, opened the engine, or ran before it', async () => {
  const tenant = new AsyncLocalStorage<unknown>();
  const seen: Record<string, unknown[]> = {};
  const look = (who: string) => {
    seen[who] = [...(seen[who] ?? []), tenant.getStore()];
    tenant.enterWith(who);
  };
  vi.resetModules();
  const { openEngine, workflow } = await tenant.run(7, () => import('waitstate'));
  const validate = (value) => void look('schema') ?? { value };
  const flow = workflow('flow', { input: { '~standard': { version: 1, vendor: 'test', validate } } })
    .step('one', () => look('handler'))
    .delay(() => void look('selector') ?? 1)
    .step('two', async () => look('later handler'));
  const engine = await tenant.run('opener', () =>
    openEngine({ path: tempDirectory(), inspect: () => look('observer') }),
  );
  tenant.run('subscriber', () => engine.on('stepCompleted', () => look('listener')));
  const request = (name: string) =>
    tenant.run(name, async () => {
      await engine.result(await engine.dispatch(flow));
      return tenant.getStore();
    });
  expect(await Promise.all(['a', 'b'].map(request))).toEqual(['a', 'b']);
  await engine.close();
  expect(Object.keys(seen)).toHaveLength(6);
  expect(
    Object.values(seen)
      .flat()
      .filter((store) => store !== undefined),
  ).toEqual([]);
});
