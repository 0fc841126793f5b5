import type { Gate } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import { isFinished } from '../contract/statuses.js';
import { gateIdOf } from '../rules/identity.js';
import { copyOut } from '../state/copy.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';

export interface AskingGate {
  readonly kind: Gate;
  readonly gateId: string;
  readonly name: string;
  readonly prompt: unknown;
}

/** The open ones, oldest first. */
export function* gatesOf({ store, decoder }: RunSource, run: RunRecord): Generator<AskingGate, void> {
  if (run.status === 'blocked' || isFinished(run.status)) return;
  for (const { name, gate } of run.kind === 'script' ? store.calls.waitsOf(run) : [])
    if (gate) yield { name, kind: gate.kind, gateId: gate.id, prompt: copyOut(gate.prompt, decoder) };
  const step = needAt(run) === 'awaitAnswer' ? store.plans.stepOf(run) : undefined;
  if (step?.kind !== 'gate') return;
  const prompt = copyOut(store.prompts.get(run.id)?.prompt, decoder);
  yield { name: step.name, kind: step.gate, gateId: gateIdOf(run.nonce, run.gateCount), prompt };
}
