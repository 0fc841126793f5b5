import fc from 'fast-check';
import { test } from 'vitest';
import { scenario } from './bank/scenario.js';
import { play } from './bank/trial.js';
import { settings } from './settings.js';

// No time limit, for the sake of a long run. The test engine gives up on any wait that hangs.
test(
  'no key serves two pieces of work, and each charge of an undone run has one refund',
  { timeout: 0 },
  () => fc.assert(fc.asyncProperty(scenario, play), settings(100)),
);
