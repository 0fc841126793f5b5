import { checkWaitFailed, checkWaitMet } from './dependencies.js';
import type { Kind, Visit } from './kind.js';
import { generateMode, type ModeSpec } from './modes.js';
import { generateTiming, type Timed } from './timing.js';

interface WaitSpec extends Timed {
  /** Through a start step's group or list of ids, or for chosen ids that are literal or in state. */
  readonly source: 'group' | 'started' | 'literal' | 'state';
  readonly ids?: string[];
  readonly wanted: ModeSpec;
  readonly cancelRemaining: boolean;
  readonly ifMissing: 'fail' | 'wait';
}

export const wait: Kind<WaitSpec> = {
  generate(random, place) {
    const { earlierSteps, awaitable, has } = place;
    const optionsFor = (total: number) =>
      ({
        wanted: generateMode(random, total, has('waitOptions')),
        timing: generateTiming(random, place),
        cancelRemaining: has('waitOptions') && random.chance(0.5),
        // Runs can only wait for each other if the first waits for the others to be dispatched.
        ifMissing: has('cycles') || (has('waitOptions') && random.chance(0.6)) ? 'wait' : 'fail',
      }) as const;
    const starts = earlierSteps.filter(({ kind }) => kind === 'start');
    if (starts.length > 0 && random.chance(0.8)) {
      const { name, count } = random.pick(starts);
      return { source: random.pick(['group', 'started']), uses: [name], ...optionsFor(count) };
    }
    if (awaitable.length === 0) return undefined;
    const ids = [
      ...new Set(random.list(1, 4, () => (random.chance(0.05) ? 'nobody' : random.pick(awaitable)))),
    ];
    return { source: random.pick(['literal', 'state']), ids, ...optionsFor(ids.length) };
  },

  input: ({ name, source, ids }) => (source === 'state' ? { [`${name}.ids`]: ids } : {}),

  append(builder, { name, source, uses, ids, wanted, timing, cancelRemaining, ifMissing }) {
    const options = { name, resultKey: name, cancelRemaining, ifMissing, ...wanted, ...timing };
    if (source === 'group') return builder.waitForWorkflowGroup(uses?.[0], options);
    const sources = { started: uses?.[0], literal: ids, state: `${name}.ids` };
    return builder.waitForWorkflows(sources[source], options);
  },

  nudge(client, { world, run, step }) {
    const isInVain = step.ifMissing === 'wait' && step.ids?.some((id) => !world.history.kept.has(id));
    if (isInVain) client.cancel(run);
  },

  completed(visit) {
    const { world, run, step, parkedAt = Infinity } = visit;
    const results = run.state[step.name];
    checkWaitMet(visit, idsOf(visit), results);
    if (step.ids?.some((id) => id in results && (world.history.latest(id)?.createdAt ?? 0) > parkedAt))
      world.count('waited for a run to be dispatched');
  },

  failed: (visit, error) => checkWaitFailed(visit, idsOf(visit), error),
};

function idsOf({ run, step }: Visit<WaitSpec>): string[] {
  return step.ids ?? run.state[step.uses?.[0] as string];
}
