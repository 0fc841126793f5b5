import { WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { fingerprint } from '../state/fingerprint.js';
import type { DispatchCommand } from './commands.js';

/** A run that has an id, or is sure to get it. */
export interface IdHolder {
  readonly workflow: string;
  /** Undefined for a run from an earlier release. */
  readonly inputDigest?: string | undefined;
}

/** A dispatch, as far as its id is concerned. */
export interface Claimant extends IdHolder {
  /** `yield` is for a dispatch that has been refused already: any run may have its id. */
  readonly ifExists?: 'ignore' | 'yield' | undefined;
}

/** Equal to no input's, since no dispatch started a child. */
export const CHILD_DIGEST = '-';

export function inputDigestOf({ inputDigest, input }: DispatchCommand): string {
  return inputDigest ?? fingerprint(input.values);
}

export function claimantOf(command: DispatchCommand): Claimant {
  return { workflow: command.workflow, inputDigest: inputDigestOf(command), ifExists: command.ifExists };
}

/** Undefined if the dispatch may take the owner's run for its own. */
export function conflictOver(id: string, owner: IdHolder, claimant: Claimant): WaitstateError | undefined {
  const { workflow, inputDigest, ifExists } = claimant;
  if (ifExists === 'yield') return undefined;
  const isOwnInput = ifExists === 'ignore' || (owner.inputDigest ?? inputDigest) === inputDigest;
  if (owner.workflow === workflow && isOwnInput) return undefined;
  const taken = `The id ${quote(id)} belongs to a run of workflow ${quote(owner.workflow)}`;
  const message =
    owner.workflow === workflow
      ? `${taken} that did not start with this input. Choose another id, rerun that run with this input, or accept it as it is with ifExists: 'ignore' (--if-exists ignore).`
      : `${taken}. Choose another for ${quote(workflow)}.`;
  return new WaitstateError('id_conflict', message, { id });
}
