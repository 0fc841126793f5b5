/**
 * What the host must do for a run in a given state. It depends on the state alone, so the host asks
 * in the same way after a transition and after a restore.
 *
 * A need that `begins` something is held back by a pause. One that `concludes` acts on what was decided
 * already. A run that `waits` is moved on by a message or a timer.
 */
export const NEEDS = {
  runHandler: 'begins',
  startChildren: 'begins',
  startChild: 'begins',
  countItems: 'begins',
  countBranches: 'begins',
  runItems: 'begins',
  countDependencies: 'begins',
  countSignals: 'begins',
  openGate: 'begins',
  scheduleWake: 'begins',
  testLoop: 'begins',
  runScript: 'begins',
  collectItems: 'concludes',
  reportItems: 'concludes',
  collectDependencies: 'concludes',
  reportDependencies: 'concludes',
  collectSignals: 'concludes',
  reportSignals: 'concludes',
  skipGate: 'concludes',
  reportTimeout: 'concludes',
  reportLoop: 'concludes',
  finishStep: 'concludes',
  settleHandler: 'concludes',
  runUndo: 'concludes',
  runOnCancel: 'concludes',
  awaitDependencies: 'waits',
  awaitSignals: 'waits',
  awaitAnswer: 'waits',
  awaitTime: 'waits',
  awaitRetry: 'waits',
  awaitCalls: 'waits',
} as const;

export type Need = keyof typeof NEEDS;

const HANDLER_NEEDS = new Set<Need | undefined>([
  'runHandler',
  'runItems',
  'runScript',
  'settleHandler',
  'runUndo',
  'runOnCancel',
]);

export function runsHandlers(need: Need | undefined): boolean {
  return HANDLER_NEEDS.has(need);
}
