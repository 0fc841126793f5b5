import type { Gate } from '../../machines/plan.js';
import { needAt } from '../../machines/position.js';
import { WaitstateError } from '../contract/errors.js';
import { isFinished } from '../contract/statuses.js';
import { mistake } from '../operator/mistake.js';
import { gateIdOf } from '../rules/identity.js';
import { copyOut } from '../state/copy.js';
import type { RunRecord } from '../store/run-record.js';
import type { RunSource } from '../views/source.js';
import type { GateName } from './wire.js';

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

/** A step's name is not enough: a loop comes back to a gate of the same name, with something else to decide. */
export function gateNamedBy(
  { peek }: RunSource,
  id: string,
  { gateId, step, pass }: GateName,
): Omit<GateName, 'pass'> {
  if (gateId !== undefined) return { gateId };
  if (step === undefined || pass === undefined)
    throw mistake('The action must give the id of the gate that it answers, or its step and pass.');
  const run = peek(id);
  if (run?.kind === 'script') throw mistake('An answer to a script must give the id of the gate.');
  if (run === undefined || run.context.pass === pass) return { step };
  throw new WaitstateError('not_waiting', 'The run has moved on since this gate was shown.', { id, step });
}
