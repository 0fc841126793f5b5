import { childKind, startKind } from './children.js';
import { compensationKind } from './compensation.js';
import { delayKind } from './delay.js';
import { gateKind } from './gate.js';
import { forEachKind, parallelKind } from './items.js';
import type { Kinds } from './kind.js';
import { loopKind } from './loop.js';
import { scriptKind } from './script/index.js';
import { signalKind } from './signal.js';
import { stepKind } from './step.js';
import { waitKind } from './wait.js';

type PartsOf<Make extends (parts: never) => unknown> = Parameters<Make>[0];

type Parts = PartsOf<typeof childKind> &
  PartsOf<typeof compensationKind> &
  PartsOf<typeof forEachKind> &
  PartsOf<typeof scriptKind> &
  PartsOf<typeof signalKind>;

export function kindsOf(parts: Parts): Kinds {
  const compensation = compensationKind(parts);
  return {
    step: stepKind(parts),
    forEach: forEachKind(parts),
    parallel: parallelKind(parts),
    start: startKind(parts),
    wait: waitKind(parts),
    child: childKind(parts),
    signal: signalKind(parts),
    gate: gateKind(parts),
    delay: delayKind(parts),
    loop: loopKind(parts),
    script: scriptKind(parts),
    failing: compensation,
    cancelling: compensation,
  };
}
