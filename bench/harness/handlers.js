// The user code of the workloads, the same for every engine.
import { setImmediate, setTimeout } from 'node:timers/promises';
import { range } from './measure.js';

export const increment = ({ value }) => ({ value: value + 1 });

export const total = (outputs) => ({ value: outputs.reduce((sum, { value }) => sum + value, 0) });

export const aboveParents = (outputs) => ({ value: Math.max(0, ...outputs.map(({ value }) => value)) + 1 });

export const AGENT_CALLS = 50;

/** Stands for a model: it awaits, and gives 1 KB. */
export async function modelCall(turn) {
  await setImmediate();
  return { turn, text: `${turn}`.padEnd(1000, ' text') };
}

/** What an agent gives, from all the replies that it has kept. */
export const digest = (replies) => ({
  value: replies.reduce((sum, { turn, text }) => sum + turn + text.length, 0),
});

/** Records of about 100 bytes: one long string would be unrealistically cheap to check and copy. */
export function stateOf(sizeBytes) {
  return { records: range(sizeBytes / 100).map((id) => ({ id, text: `${id}`.padEnd(88, ' text') })) };
}

/** When the dependency's last handler returned, and when its waiter's next one started. */
export const handoff = { returnedAt: 0, startedAt: 0, lingers: true };

/** Lingers until its waiter has parked and the engine is idle; unevenly, so as not to keep step with a poll. */
export async function dependencyHandler(input) {
  await setTimeout(handoff.lingers ? 20 + ((input.value * 7) % 20) : 1);
  handoff.returnedAt = performance.now();
  return increment(input);
}

export function waiterHandler(dependencyOutput) {
  handoff.startedAt = performance.now();
  return increment(dependencyOutput);
}
