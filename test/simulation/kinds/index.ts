import { child } from './child.js';
import { delay } from './delay.js';
import { forEach } from './for-each.js';
import { gate } from './gate.js';
import type { Kind } from './kind.js';
import { loop } from './loop.js';
import { parallel } from './parallel.js';
import { script } from './script.js';
import { signal } from './signal.js';
import { start } from './start.js';
import { step } from './step.js';
import { wait } from './wait.js';

export const KINDS: Record<string, Kind> = {
  step,
  forEach,
  parallel,
  start,
  child,
  wait,
  signal,
  gate,
  delay,
  loop,
  script,
};
