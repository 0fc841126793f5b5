import { setTimeout } from 'node:timers/promises';
import { increment } from '../harness/handlers.js';

const after = (delayMs) => async (state) => {
  await setTimeout(delayMs);
  return increment(state);
};

/** The user code, the same with Waitstate and without. Each step adds one to `value`. */
export const FLOWS = {
  instant: { steps: ['one', 'two', 'three'], handler: increment },
  awaiting: { steps: ['one', 'two', 'three'], handler: after(1) },
  slow: { steps: ['one', 'two', 'three'], handler: after(200) },
  sleeping: { steps: ['one'], handler: after(200) },
};
