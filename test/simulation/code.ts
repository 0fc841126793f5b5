import { workflow } from '../../src/index.js';
import { inputOf } from './input.js';
import { KINDS } from './kinds/index.js';
import type { Build, Untyped } from './kinds/kind.js';
import type { Scenario } from './scenario.js';
import type { World } from './world.js';

/** A scenario's definitions, edition by edition. Trials share them, since machines are slow to build. */
export class Code {
  /** The trial under way. */
  world: World | undefined;
  readonly #editions: Untyped[][] = [];

  constructor(readonly scenario: Scenario) {}

  /** Children before their parents. */
  edition(edition: number): Untyped[] {
    this.#editions[edition] ??= this.#build(edition);
    return this.#editions[edition];
  }

  #build(edition: number): Untyped[] {
    const built = new Map<string, Untyped>();
    const world = () => this.world as World;
    for (const [name, spec] of Object.entries(this.scenario.workflows)) {
      if (spec.absentFrom === edition) continue;
      const { steps, deadline, compensateOnFailure, onCancel } = spec;
      const build: Build = {
        input: (path, ticks) => inputOf(this.scenario, name, path, ticks),
        childInput: (child, path) => inputOf(this.scenario, child, path),
        child: ({ child, byName }) => (byName ? child : (built.get(child) ?? child)),
        play: (behaviour, state, context, wrap) =>
          world().handlers.call({ ...behaviour, role: 'step', state, context, edition }, wrap),
        compensate: ({ undo, name, firstChild }, value) =>
          undo && cleanup('undo', firstChild === undefined ? undo : { ...undo, call: name, value }),
      };
      const cleanup = (role, behaviour) => (state, context) =>
        world().handlers.call({ ...behaviour, role, state, context, edition }, () => {});
      const options = { deadline, compensateOnFailure, onCancel: onCancel && cleanup('onCancel', onCancel) };
      const start = workflow(name, {
        ...options,
        maxAttempts: onCancel?.policy.maxAttempts,
        backoff: onCancel?.policy.backoff,
      });
      const present = steps.filter(({ absentFrom }) => absentFrom !== edition);
      built.set(
        name,
        present.reduce((builder, step) => KINDS[step.kind].append(builder, step, build), start),
      );
    }
    return [...built.values()];
  }
}
