import assert from 'node:assert/strict';
import { childPath } from '../course.js';
import type { Random } from '../random.js';
import type { StepSpec } from '../scenario.js';
import type { Kind, Place, Untyped, Visit } from './kind.js';
import { CALL_KINDS, type Caller, type CallSpec } from './script-calls.js';

/** Branches that run side by side. Each is the names of its calls, in order. */
interface Stage {
  readonly combine: 'all' | 'race' | 'allSettled';
  readonly branches: readonly (readonly string[])[];
}

interface ScriptSpec {
  readonly calls: readonly CallSpec[];
  readonly stages: readonly Stage[];
  /** A call that it makes after a failure, before it lets that escape. */
  readonly tidy: string | undefined;
}

// Ten indexes apart, so that a path tells which call started its run.
const CHILDREN_PER_CALL = 10;

export function callNamed({ calls }: StepSpec, name: string | undefined): CallSpec {
  return calls.find((call) => call.name === name);
}

/** That each call's outcome is earned, and saved once, are laws of their own. */
export const script: Kind<ScriptSpec> = {
  generate(random, place) {
    const calls: CallSpec[] = [];
    const kinds = ['step', 'step', ...Object.keys(CALL_KINDS).filter(() => random.chance(0.6))];
    if (place.has('cycles')) kinds.push('wait', 'wait', 'wait');
    const branch = (length: number) => generateBranch(random, place, kinds, calls, length);
    const stages = random.list(1, 2, () => ({
      combine: random.pick(['all', 'all', 'race', 'allSettled']),
      branches: random.list(1, 3, () => branch(random.pick([1, 1, 2]))),
    }));
    return { calls, stages, tidy: random.chance(0.3) ? branch(1)[0] : undefined };
  },

  append: (builder, step, build) =>
    builder.script(step.name, (state, run) => {
      const childInput = ({ child, firstChild }: CallSpec, index: number) =>
        build.childInput(child, childPath(state.path, { step, ticks: state.ticks }, firstChild + index));
      return play(step, { run, state, build, childInput, results: {} });
    }),

  poke(client, run, { calls }) {
    const call = client.world.random.pick(calls.filter(({ kind }) => CALL_KINDS[kind].poke));
    if (call) CALL_KINDS[call.kind].poke?.(client, run, call);
  },

  nudge(client, { world, run, step }) {
    const { size } = world.calls;
    for (const open of world.history.store.calls.waitsOf(run.record)) {
      const call = callNamed(step, open.name);
      if (world.calls.size === size) CALL_KINDS[call.kind].nudge?.(client, run, call, open);
    }
  },

  /** However often it was replayed, it saw the saved values, in the order in which they were saved. */
  completed(visit) {
    // Its next visit may have cleared away outcomes that no commit ever had.
    if (visit.run.current?.step === visit.step) return;
    const seen = Object.entries(visit.run.state[visit.step.name]);
    const saved = savedEndings(visit).flatMap(([name, ending]) =>
      'value' in ending ? [[name, ending.value]] : [],
    );
    // The losers of a race may have ended too, and not have been heard.
    assert.deepEqual(seen, saved.slice(0, seen.length), 'it did not see what its calls saved');
    for (const { combine, branches } of visit.step.stages)
      for (const name of combine === 'all' ? branches.flat() : [])
        assert.ok(name in visit.run.state[visit.step.name], `it went on without ${name}`);
  },

  failed(visit, { code, call }) {
    const [, ending] = savedEndings(visit).find(([name]) => name === call) ?? [];
    assert.equal(ending?.error?.code, code, `no call of it failed with ${code}`);
  },
};

function generateBranch(random: Random, place: Place, kinds: string[], calls: CallSpec[], length: number) {
  const first = calls.length;
  while (calls.length < first + length || calls.at(-1)?.kind === 'start') {
    const kind = calls.length > first && calls.at(-1)?.kind === 'start' ? 'wait' : random.pick(kinds);
    const name = `${place.name}.${kind}${calls.length}`;
    const spec = CALL_KINDS[kind].generate(random, { ...place, name, earlierSteps: calls.slice(first) });
    if (spec) calls.push({ kind, name, firstChild: calls.length * CHILDREN_PER_CALL, ...spec });
  }
  return calls.slice(first).map(({ name }) => name);
}

async function play(step: StepSpec & ScriptSpec, caller: Caller): Promise<object> {
  const make = async (name: string) => {
    const call = callNamed(step, name);
    caller.results[name] = await CALL_KINDS[call.kind].make(call, caller);
  };
  const follow = async (branch: readonly string[]) => {
    for (const name of branch) await make(name);
  };
  try {
    for (const { combine, branches } of step.stages) await Promise[combine](branches.map(follow));
  } catch (error) {
    if (step.tidy) await make(step.tidy).catch(() => {});
    throw error;
  }
  return { [step.name]: { ...caller.results } };
}

/** Those of the run's last visit to this script, in order. */
function savedEndings({ run, step }: Visit<ScriptSpec>): [name: string, ending: Untyped][] {
  const own = [...run.outcomes.values()].filter(({ name }) => callNamed(step, name));
  return own.flatMap(({ name, from, ending }) =>
    ending && from === own.at(-1)?.from ? [[name, ending] as const] : [],
  ) as Untyped;
}
