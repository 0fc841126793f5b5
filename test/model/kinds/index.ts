import type { Kind } from '../harness/scenario.js';
import { childKind } from './child.js';
import { delayKind } from './delay.js';
import { forEachKind, parallelKind } from './for-each.js';
import { gateKind } from './gate.js';
import { handlerKind } from './handler.js';
import { loopKind } from './loop.js';
import { scriptKind } from './script.js';
import { signalKind } from './signal.js';
import { startKind } from './start.js';
import { waitKind } from './wait.js';

/** Keyed like `STEP_CHARTS`. A kind that is missing here fails the suite. */
export const KINDS: Record<string, Kind> = {
  step: handlerKind,
  forEach: forEachKind,
  parallel: parallelKind,
  start: startKind,
  wait: waitKind,
  child: childKind,
  signal: signalKind,
  gate: gateKind,
  delay: delayKind,
  loop: loopKind,
  script: scriptKind,
};
