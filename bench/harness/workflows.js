import { increment, total } from './handlers.js';
import { NonRetryableError, workflow } from './product.js';

export const threeStepsWith = (options) =>
  workflow('three-steps', options).step('one', increment).step('two', increment).step('three', increment);

export const threeSteps = threeStepsWith({});

export const oneStep = workflow('one-step').step('one', increment);

/** Runs beside a burst, under a name of its own so that the burst's counts leave it out. */
export const unrelated = workflow('unrelated').step('one', increment);

export const parent = workflow('parent')
  .startWorkflows('items', oneStep, { input: (value) => ({ value }), resultKey: '_ids' })
  .waitForWorkflows('_ids', { resultKey: '_outputs' })
  .step('total', ({ _outputs }) => total(Object.values(_outputs)));

/** Stays unfinished until it is sent the signal `go`. */
export const held = workflow('held')
  .waitForSignal('go')
  .step('release', ({ shouldFail }) => {
    if (shouldFail) throw new NonRetryableError('As planned');
    return { value: 0 };
  });

/** Its value is one more than that of the run `after`, which may be dispatched later. */
export const follower = workflow('follower')
  .waitForWorkflow('after', { resultKey: '_before', ifMissing: 'wait' })
  .step('follow', ({ _before }) => increment(_before));

export const reader = workflow('reader')
  .waitForWorkflow('after', { resultKey: '_before' })
  .step('read', ({ value, _before }) => ({ value: value + 1 + _before.records.length }));

export const sleeper = workflow('sleeper')
  .delay(({ until }) => new Date(until))
  .step('wake', increment);
