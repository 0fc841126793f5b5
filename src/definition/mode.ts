import type { Mode } from '../../machines/plan.js';
import { isCount, oneOf, rule } from '../contract/options.js';
import type { Selector } from './definition.js';
import { invalidDefinition } from './rules.js';

export const MODE_RULES = {
  mode: oneOf<Mode>('all', 'any', 'quorum', 'settled'),
  quorum: rule<number | Selector>(
    'a whole number of 1 or more, or (state) => number',
    (value) => isCount(value) || typeof value === 'function',
  ),
};

/** `size` is how many there are to wait for, where the definition shows it. */
export function readMode<M extends Mode>(
  { mode, quorum }: { mode?: M; quorum?: number | Selector },
  where: string,
  size = Infinity,
  counted = 'ids',
): { mode: M | 'all'; quorum: number | Selector | undefined } {
  if (mode === 'quorum' && quorum === undefined) {
    throw invalidDefinition(where, `mode 'quorum' needs option "quorum". Set it to how many must succeed.`);
  }
  if (mode !== 'quorum' && quorum !== undefined) {
    throw invalidDefinition(
      where,
      `option "quorum" has no effect in mode '${mode ?? 'all'}'. Set mode: 'quorum', or remove "quorum".`,
    );
  }
  if (typeof quorum === 'number' && quorum > size) {
    throw invalidDefinition(
      where,
      `option "quorum" is ${quorum}, above the number of distinct ${counted} (${size}). Lower it, or wait for more.`,
    );
  }
  return { mode: mode ?? 'all', quorum };
}
