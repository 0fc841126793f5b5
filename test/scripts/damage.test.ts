import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { workflow } from 'waitstate';
import { auditStore } from '../../src/store/audit.js';
import { openLmdb } from '../../src/store/lmdb.js';
import { Store } from '../../src/store/store.js';
import { waitstate } from '../cli/support.js';
import { allRows, spoilRows } from '../faults/stores.js';
import { testEngine } from '../support/engines.js';
import { Simulation, simulate } from '../support/simulation.js';
import { tempDirectory } from '../support/stores.js';
import { failure, listening, parked, until } from '../support/until.js';
import { gatherWarnings } from '../support/warnings.js';

const HOUR = 3_600_000;
const review = workflow('review').waitForApproval();

describe('a bad row of a script', () => {
  const gatherer = workflow('gatherer', { compensateOnFailure: true }).script('think', async (_, run) => {
    await run.step('book', () => 'x'.repeat(1000), { compensate() {} });
    await Promise.race([
      run.waitForWorkflow('source', 'source'),
      // With this one, the first is no longer in the record.
      run.waitForWorkflow('unborn', 'unborn', { ifMissing: 'wait' }),
      run.delay('nap', '1h'),
      run.waitForSignal('go'),
      run.waitForApproval('ask', {
        schema: { '~standard': { version: 1, validate: (value) => ({ value }) } },
      }),
    ]);
  });
  const both = (call) => (engine) => Promise.allSettled(['bad', 'good'].map((id) => call(engine, id)));
  const WAKINGS = {
    'a wake-up': (engine) => engine.approve('source'),
    'a timer': (_, sim) => sim.advance(2 * HOUR),
    'a signal': both((engine, id) => engine.signal(id, 'go')),
    'an answer': both((engine, id) => engine.approve(id)),
    'a cancel': both((engine, id) => engine.cancel(id)),
    async 'a deploy'(engine, sim) {
      await engine.register(workflow('gatherer').step('other', () => {}));
      await sim.idle();
      await engine.register(gatherer);
      await engine.approve('source');
    },
  };

  async function woken(row: string, waking: string) {
    const warnings = gatherWarnings();
    const sim = new Simulation();
    const first = await sim.open(review, gatherer);
    await first.dispatch(review, {}, { id: 'source' });
    for (const id of ['bad', 'good']) await first.dispatch(gatherer, {}, { id });
    // Long enough ago that the next engine does not replay them as it opens.
    await sim.advance(HOUR / 10);
    const [key] = sim.keys(row);
    const bytes = Buffer.from(sim.rows.get(key));
    bytes[bytes.length - 1] ^= 1;
    sim.disk.apply(new Map([[key, bytes]]));
    const engine = await sim.open(review, gatherer);
    await WAKINGS[waking](engine, sim);
    await sim.idle();
    const statusOf = (id) => new Store(sim.disk.open()).runs.get(id)?.status;
    return { sim, engine, warnings, statusOf, end: waking === 'a cancel' ? 'cancelled' : 'completed' };
  }

  describe.each(Object.keys(WAKINGS))('met by %s', (waking) => {
    const rows = [...['calls', 'openCall', 'wait'].map((part) => `part/bad\0${part}/`), 'value/'];
    test.each(rows)('under %j harms no other run', async (row) => {
      const { sim, engine, warnings, statusOf, end } = await woken(row, waking);
      expect(statusOf('good')).toBe(end);
      expect(statusOf('bad')).not.toBe('compensating');
      await sim.advance(2 * HOUR);
      await engine.prune({ olderThan: 0 });
      expect(statusOf('good')).toBeUndefined();
      expect(warnings.filter((one) => !/^WAITSTATE_(DAMAGED|BLOCKED)/.test(one))).toEqual([]);
    });

    test('under open harms no run', async () => {
      const { statusOf, end } = await woken('open/bad', waking);
      expect(['bad', 'good'].map(statusOf)).toEqual([end, end]);
    });
  });

  test.each(['part/bad\0calls/', 'value/'])(
    'under %j, which an undo needs, makes that undo give up, and say why',
    async (row) => {
      const { engine } = await woken(row, 'a cancel');
      expect(await engine.status('bad')).toMatchObject({
        status: 'cancelled',
        compensationErrors: [{ code: 'store_corrupt', call: 'book' }],
      });
    },
  );
});

describe('in a store on disk', () => {
  const waiter = (name: string, options) =>
    workflow(name).script('think', async (_, run) => {
      await run.step('first', () => 1);
      return { found: Object.keys(await run.waitForWorkflows('both', ['a', 'b'], options)) };
    });
  const waiters = [waiter('all', {}), waiter('any', { mode: 'any' })];
  const workflows = [review, ...waiters];

  async function waitingStore() {
    const path = tempDirectory();
    const engine = await testEngine({ path, workflows });
    for (const id of ['a', 'b']) await listening(engine, await engine.dispatch(review, {}, { id }));
    for (const one of waiters) await parked(engine, await engine.dispatch(one, {}, { id: one.name }));
    await engine.close();
    return path;
  }

  async function salvaged(path: string, code = workflows) {
    const directory = tempDirectory();
    const { code: exitCode, out, err } = await waitstate('salvage', directory, '--json', '--store', path);
    expect(exitCode, out + err).toBe(0);
    const idsOf = (kind) => JSON.parse(out).findings.flatMap((one) => (one.kind === kind ? one.id : []));
    const engine = await testEngine({ path: directory, workflows: code });
    return { engine, lost: idsOf('lost'), changed: idsOf('changed') };
  }

  async function editing(path: string, edit: (lmdb) => unknown) {
    const lmdb = openLmdb(path);
    try {
      return await edit(lmdb);
    } finally {
      await lmdb.close();
    }
  }

  /** `a` has completed, and `any` is as it was before that. */
  async function storeWithLostNews() {
    const path = await waitingStore();
    const isOfAny = ({ key }) => /^census|[/\0]any(\0|$)/.test(key);
    const unaware = await editing(path, (lmdb) => allRows(lmdb).filter(isOfAny));
    const engine = await testEngine({ path, workflows });
    await engine.approve('a');
    await engine.result('any');
    await engine.close();
    await editing(path, (lmdb) => {
      const later = allRows(lmdb).filter(isOfAny);
      const writes = [...later.map(({ key }) => [key]), ...unaware.map(({ key, value }) => [key, value])];
      return lmdb.commit(new Map(writes));
    });
    return path;
  }

  test('a wait whose dependency is lost takes it for missing, once salvaged', async () => {
    const path = await waitingStore();
    await spoilRows(path, 'run/a');
    const { engine, lost, changed } = await salvaged(path);
    expect({ lost, changed }).toEqual({ lost: ['a'], changed: ['all', 'any'] });
    expect(await failure(engine, 'all')).toMatchObject({
      code: 'wait_unsatisfiable',
      dependencies: [{ id: 'a', status: 'missing' }],
    });
    await parked(engine, 'any', { missing: ['a'], remaining: ['b'] });
    await engine.approve('b');
    expect(await engine.result('any')).toEqual({ found: ['b'] });
    await engine.approve(await engine.dispatch(review, {}, { id: 'a' }));
    await engine.retry('all');
    expect(await engine.result('all')).toEqual({ found: ['a', 'b'] });
  });

  test('a wait that was decided by a lost run is open again, once salvaged', async () => {
    const path = await waitingStore();
    const first = await testEngine({ path, workflows });
    await first.pause('any');
    await first.approve('a');
    await first.result('a');
    await first.close();
    await spoilRows(path, 'run/a');
    const { engine } = await salvaged(path);
    await engine.resume('any');
    await parked(engine, 'any', { missing: ['a'], remaining: ['b'] });
    await engine.approve('b');
    expect(await engine.result('any')).toEqual({ found: ['b'] });
  });

  test('a wait that never heard of a finish fails verify, and counts it once salvaged', async () => {
    const path = await storeWithLostNews();
    expect(await editing(path, (lmdb) => [...auditStore(lmdb)])).toContain(
      'Run "any" counts 0 of its dependencies in call "both" as succeeded, but the store holds 1.',
    );
    const { engine } = await salvaged(path);
    expect(await engine.result('any', { timeout: '10s' })).toEqual({ found: ['a'] });
  });

  test.each(['\0calls/0', '\0openCall/0', '\0wait/0', 'value/'])(
    'a script that lacks %j is listed as lost',
    async (part) => {
      const path = await waitingStore();
      const wide = workflow('wide').script('think', async (_, run) => {
        await run.step('first', () => 'x'.repeat(1000));
        const ids = Array.from({ length: 40 }, (_, index) => `unborn ${index}`);
        await run.waitForWorkflows('many', ids, { ifMissing: 'wait' });
      });
      const first = await testEngine({ path, workflows });
      await parked(first, await first.dispatch(wide, {}, { id: 'wide' }));
      await first.close();
      const isIt = ({ key }) => key.startsWith(part === 'value/' ? part : `part/wide${part}`);
      await spoilRows(path, (await editing(path, (lmdb) => allRows(lmdb).find(isIt))).key);
      const { engine, lost } = await salvaged(path);
      expect(lost).toEqual(['wide']);
      await engine.approve('a');
      expect(await engine.result('any')).toEqual({ found: ['a'] });
    },
  );

  test('a script is listed as lost though the journal has later outcomes of its bad page', async () => {
    const twice = workflow('twice').script('think', async (_, run) => {
      await run.step('pay', () => 1);
      await run.waitForApproval('first');
      await run.delay('nap', '1h');
    });
    const [path, crashed] = [tempDirectory(), tempDirectory()];
    const first = await testEngine({ path, workflows: [twice] });
    await listening(first, await first.dispatch(twice, {}, { id: 'twice' }));
    await first.close();
    const second = await testEngine({ path, workflows: [twice], snapshotInterval: '1m' });
    await second.approve('twice');
    await until(second, 'twice', 'sleeping');
    copyFileSync(join(path, 'data.mdb'), join(crashed, 'data.mdb'));
    const isEntry = ({ key }) => key.startsWith('journal/');
    expect(await editing(crashed, (lmdb) => allRows(lmdb).some(isEntry))).toBe(true);
    await spoilRows(crashed, 'part/twice\0calls/0');
    expect((await salvaged(crashed, [twice])).lost).toEqual(['twice']);
  });

  test('a completed script is kept though the large output of a call is lost', async () => {
    const job = workflow('job').script('think', async (_, run) => ({
      length: (await run.step('read', () => 'x'.repeat(1000))).length + (await run.step('add', () => 1)),
    }));
    const path = tempDirectory();
    const first = await testEngine({ path, workflows: [job] });
    await first.result(await first.dispatch(job, {}, { id: 'job' }));
    await first.close();
    const isValue = ({ key }) => key.startsWith('value/');
    await spoilRows(path, (await editing(path, (lmdb) => allRows(lmdb).find(isValue))).key);
    const { engine, lost } = await salvaged(path, [job]);
    expect([lost, await engine.result('job')]).toEqual([[], { length: 1001 }]);
  });

  test('a start that is made again leaves alone the siblings of a lost child', async () => {
    const worked = [];
    const child = workflow('child').step('work', ({ name }) => void worked.push(name));
    const parent = workflow('parent').script('think', async (_, run) => {
      const step = run.step('check', () => worked.length > 0 || Promise.reject(new Error('no')), {
        maxAttempts: 1,
      });
      const outcome = await step.catch((error) => error);
      const ids = await run.startWorkflows('children', child, [{ name: 'a' }, { name: 'b' }, { name: 'c' }]);
      await run.waitForWorkflows('all', ids);
      if (outcome !== true) throw outcome;
    });
    const path = tempDirectory();
    const first = await testEngine({ path, workflows: [parent, child] });
    await failure(first, await first.dispatch(parent, {}, { id: 'parent' }));
    const { runs } = await first.list({ workflow: child });
    await first.close();
    await spoilRows(path, `run/${runs[1].id}`);
    const { engine } = await salvaged(path, [parent, child]);
    await engine.retry('parent');
    await engine.result('parent');
    expect(worked).toEqual(['a', 'b', 'c', 'b']);
  });

  test('a bad entry of an open call does not keep the store shut, and is rebuilt', async () => {
    gatherWarnings();
    const path = await waitingStore();
    await spoilRows(path, `open/any\0${'0'.repeat(14)}`);
    const { engine: copy, lost } = await salvaged(path);
    expect(lost).toEqual([]);
    for (const engine of [copy, await testEngine({ path, workflows })]) {
      await engine.approve('a');
      expect(await engine.result('any')).toEqual({ found: ['a'] });
    }
  });
});

test.each([0, 1])('a script whose page %i is bad is pruned whole, and its id serves again', async (page) => {
  gatherWarnings();
  const job = workflow('job').script('think', async (_, run) => {
    let sum = 0;
    for (let call = 0; call < 20; call++) sum += await run.step('add', () => 1);
    await run.waitForApproval('keep');
    return { sum };
  });
  const sim = new Simulation();
  const finish = async () => {
    await (await sim.open(job)).dispatch(job, {}, { id: 'job' });
    await sim.idle();
    const engine = await sim.open(job);
    await engine.approve('job');
    expect(await engine.result('job')).toEqual({ sum: 20 });
    await sim.idle();
  };
  await finish();
  const key = `part/job\0calls/${page}`;
  sim.disk.apply(new Map([[key, Buffer.from(sim.rows.get(key)).fill(0, 0, 4)]]));
  expect(await (await sim.open(job)).prune({ olderThan: 0 })).toEqual({ pruned: 1 });
  await sim.idle();
  expect(sim.keys('part/')).toEqual([]);
  await finish();
});

test('the audit finds a deadlock of scripts that is not marked for a search', async () => {
  const flow = workflow('flow').script('think', async ({ others }, run) => {
    await Promise.race(others.map((id) => run.waitForWorkflow(id, id, { ifMissing: 'wait' })));
  });
  const problemsWith = async (others: string[]) => {
    const { sim, engine } = await simulate();
    await engine.dispatch(flow, { others }, { id: 'a' });
    await engine.dispatch(flow, { others: ['a'] }, { id: 'b' });
    await sim.idle();
    sim.disk.apply(new Map(sim.keys('suspect/').map((key) => [key, undefined])));
    return [...auditStore(sim.disk.open())];
  };
  expect(await problemsWith(['b'])).toEqual([expect.stringContaining('Run "b" is in a deadlock')]);
  expect(await problemsWith(['b', 'unborn'])).toEqual([]);
});
