// No path reruns a dependency, since that changes its keys. The tests of reruns take the engine along these.
const AFTER_RERUN = [
  'subject.waiting --dependency.reopened--> itself',
  'subject.met --tally.stale--> subject.counting',
  'subject.unmet --tally.stale--> subject.counting',
];

/**
 * The transitions that no path drives the engine along, each of which machine-only.test.ts takes on the
 * machine alone. A step kind's coverage must lack exactly these, so the list cannot go stale.
 */
export const MACHINE_ONLY: Record<string, string[]> = {
  // The host holds a run while it passes through these phases, so a cancel finds it before them or after.
  forEach: cancelIn('met', 'unmet'),
  parallel: cancelIn('met', 'unmet'),
  wait: [...cancelIn('met', 'unmet', 'timedOut'), ...AFTER_RERUN],
  signal: [
    ...cancelIn('met', 'unmet', 'timedOut'),
    // It takes a deploy that adds a schema. The tests of held signals take the engine along it.
    'subject.met --tally.stale--> subject.counting',
  ],
  gate: cancelIn('unanswered', 'timedOut'),
  loop: cancelIn('exhausted'),
  child: [
    ...cancelIn('met', 'unmet', 'timedOut'),
    ...AFTER_RERUN,
    // The one child's failure ends the wait at once, so its retry never finds the parent waiting.
    'subject.waiting --dependency.retried--> itself',
  ],
  delay: [
    ...cancelIn('elapsed'),
    // Going on after a delay changes no state, so nothing can go wrong in it.
    'subject.elapsed --step.failed--> failed',
    'subject.elapsed --step.failed--> failing',
  ],
};

function cancelIn(...phases: string[]): string[] {
  return phases.flatMap((phase) =>
    ['cancelled', 'cancelling'].map((to) => `subject.${phase} --cancel--> ${to}`),
  );
}
