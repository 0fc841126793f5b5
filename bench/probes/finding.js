import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { concurrently, events, median, range, timed } from '../harness/measure.js';
import { NonRetryableError, openEngine, workflow } from '../harness/product.js';
import { follower, oneStep, parent } from '../harness/workflows.js';

const PAGE = 100;
const READS = 200;

const asking = workflow('asking').waitForApproval();

/** A time that no run shares. */
async function pause() {
  await setTimeout(5);
  const time = new Date();
  await setTimeout(5);
  return time;
}

/** The runs that are looked for are the oldest, which a scan would reach last, or are spread over the whole store. */
async function storeOf(path, count) {
  const engine = await openEngine({ path });
  const finish = async (...dispatched) => engine.result(await engine.dispatch(...dispatched));
  await finish(parent, { items: range(PAGE) }, { id: 'root' });
  const early = await pause();
  const rest = count - PAGE - 1;
  const stride = Math.floor(rest / PAGE);
  await concurrently(rest, (value) => {
    const kind = value < stride * PAGE ? value % stride : undefined;
    if (kind === 0) return engine.dispatch(asking);
    if (kind === 1) return finish(follower, { after: 'root' });
    return finish(oneStep, { value }, { tags: { customer: kind === 2 ? 'wanted' : `c-${value % 1000}` } });
  });
  const filters = {
    tag: { tags: { customer: 'wanted' } },
    parent: { parentId: 'root' },
    'dependency (dependsOn)': { dependsOn: 'root' },
    'dependency (dependencyOf)': { dependencyOf: 'root' },
    gate: { waitType: 'approval' },
    'time of creation': { createdBefore: early },
    'time of finish': { finishedBefore: early },
  };
  return { engine, filters, medianMs: {} };
}

/** The two stores are read in turn, so that both meet the same compiled code and the same load. */
export async function pages({ directory, few, many }) {
  const stores = [await storeOf(join(directory, 'few'), few), await storeOf(join(directory, 'many'), many)];
  for (const name of Object.keys(stores[0].filters)) {
    const times = stores.map(() => []);
    for (const _ of range(READS)) {
      for (const [index, { engine, filters }] of stores.entries()) {
        const { ms, value } = await timed(() => engine.list(filters[name]));
        assert.equal(value.runs.length, PAGE, `the page by ${name} is not full`);
        times[index].push(ms);
      }
    }
    for (const [index, { medianMs }] of stores.entries()) medianMs[name] = median(times[index]);
  }
  for (const { engine } of stores) await engine.close();
  return { few: stores[0].medianMs, many: stores[1].medianMs };
}

async function retryAll(path, count) {
  let isMended = false;
  const flaky = workflow('flaky').step('work', () => {
    if (!isMended) throw new NonRetryableError('As planned');
  });
  const engine = await openEngine({ path });
  const failed = events(engine, 'failed', count);
  await concurrently(count, () => engine.dispatch(flaky));
  await failed;
  isMended = true;
  const completed = events(engine, 'completed', count);
  const { ms } = await timed(async () => {
    assert.equal((await engine.retryMany({ status: 'failed' })).changed, count);
    await completed;
  });
  await engine.close();
  return { ms };
}

/** Until every run has completed. A small one goes first, since a cold start would flatter the ratio. */
export async function retryMany({ directory, count, warmUp }) {
  await retryAll(join(directory, 'warm-up'), warmUp);
  return retryAll(join(directory, 'store'), count);
}
