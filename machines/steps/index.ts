import type { StepKind, StepPlan } from '../plan.js';
import { delayChart } from './delay.js';
import { forEachChart, parallelChart } from './for-each.js';
import { gateChart } from './gate.js';
import { handlerChart } from './handler.js';
import type { StepKindChart } from './kind.js';
import { loopChart } from './loop.js';
import { scriptChart } from './script.js';
import { signalChart } from './signal.js';
import { startChart } from './start.js';
import { childChart, waitChart } from './wait.js';

export const STEP_CHARTS: Readonly<Record<StepKind, StepKindChart<StepPlan>>> = {
  step: handlerChart,
  forEach: forEachChart,
  parallel: parallelChart,
  start: startChart,
  wait: waitChart,
  child: childChart,
  signal: signalChart,
  gate: gateChart,
  delay: delayChart,
  loop: loopChart,
  script: scriptChart,
};
