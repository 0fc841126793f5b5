import { expect } from 'vitest';
import type { AnyWorkflow } from 'waitstate';
import { placed, placing } from '../../../machines/remembering.js';
import { FRESH_CONTEXT } from '../../../machines/run.js';
import { type Model, RUN } from './model.js';
import { edgeOf, placeOf } from './paths.js';
import type { World } from './world.js';

const START = { kind: 'step', step: 'before', phase: 'running', context: FRESH_CONTEXT } as const;

const stages = new WeakMap<Model, Stage>();

/** A model's workflow, for one world after another: a machine remembers only what its own runs did. */
class Stage {
  world!: World;
  readonly workflow: AnyWorkflow;

  constructor(model: Model) {
    this.workflow = model.build({
      hold: (...args) => this.world.hold(...args),
      undo: (...args) => this.world.undo(...args),
    });
    this.#watch(this.workflow.machine);
  }

  /** Watches the logic of unobserved runs from outside the engine, where a tap would switch it off. */
  #watch(machine): void {
    const { logic } = placed(machine, START);
    const [workOut, take] = [machine.transition, logic.transition];
    let wasWorkedOut = false;
    machine.transition = (...args) => {
      wasWorkedOut = true;
      return workOut(...args);
    };
    logic.transition = (snapshot, event, scope) => {
      wasWorkedOut = false;
      const next = take(snapshot, event, scope);
      if (scope.self.id !== RUN || event.type === placing(next).type) return next;
      if (!wasWorkedOut) {
        const { value, context, status, output } = workOut(snapshot, event, scope);
        expect(next, `what is remembered of ${event.type}`).toMatchObject({ value, context, status, output });
        this.world.remembered.push(edgeOf(placeOf(snapshot), event, placeOf(next)));
      }
      this.world.onTransition?.(next);
      return next;
    };
  }
}

/** The model's workflow, whose handlers are this world's from now on. */
export function workflowIn(world: World, model: Model): AnyWorkflow {
  const stage = stages.get(model) ?? new Stage(model);
  stages.set(model, stage);
  stage.world = world;
  return stage.workflow;
}
