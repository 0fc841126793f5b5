import type { OptionRule } from './options.js';

/** Text to find a run by. */
export type Tags = Readonly<Record<string, string>>;

const MAX_TAGS = 32;
const MAX_TAG_LENGTH = 1000;

/** Names the schedule that started a run. */
export const SCHEDULE_TAG = 'schedule';

export const tags: OptionRule<Tags> = {
  expected: `an object of up to ${MAX_TAGS} strings, with keys and values of up to ${MAX_TAG_LENGTH} characters`,
  parse(value) {
    if (Object.prototype.toString.call(value) !== '[object Object]') return undefined;
    const pairs = Object.entries(value as object);
    const isText = (text: unknown): boolean =>
      typeof text === 'string' && text.length <= MAX_TAG_LENGTH && text.isWellFormed();
    const areSound = pairs.every(
      ([key, text]) => key !== '' && key !== '__proto__' && isText(key) && isText(text),
    );
    return areSound && pairs.length <= MAX_TAGS ? Object.fromEntries(pairs) : undefined;
  },
};

/** What a run's children and forks get. */
export function inheritedTags(own: Tags | undefined): Tags | undefined {
  if (own?.[SCHEDULE_TAG] === undefined) return own;
  const pairs = Object.entries(own).filter(([key]) => key !== SCHEDULE_TAG);
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}
