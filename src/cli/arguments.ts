import { parseArgs } from 'node:util';
import { quote } from '../contract/text.js';
import { mistake } from '../operator/mistake.js';
import type { Option, Verb } from './verb.js';

export const COMMON_OPTIONS: Readonly<Record<string, Option>> = {
  store: { value: 'dir', help: "The store's directory. Default: $WAITSTATE_STORE." },
  json: { help: 'Print JSON.' },
  help: { help: 'Print this help.' },
};

type Options = Record<string, { type: 'string' | 'boolean'; multiple: boolean }>;

export interface Parsed {
  readonly operands: readonly string[];
  readonly values: Readonly<Record<string, unknown>>;
}

/** The verb is the first operand, so the common options may come before it. */
export function splitVerb(args: readonly string[]): {
  name: string | undefined;
  flags: { help?: unknown; version?: unknown };
  rest: string[];
} {
  const options = { store: { type: 'string' }, help: { type: 'boolean', short: 'h' } } as const;
  const { tokens, values } = parseArgs({ args: [...args], options, strict: false, tokens: true });
  const verb = tokens.find((token) => token.kind === 'positional');
  return { name: verb?.value, flags: values, rest: args.filter((_, index) => index !== verb?.index) };
}

export function parseCall(name: string, verb: Verb, args: string[]): Parsed {
  const advice = `See waitstate ${name} --help.`;
  const options: Options = {};
  for (const [key, { value, repeats = false }] of Object.entries({ ...verb.options, ...COMMON_OPTIONS }))
    options[key] = { type: value === undefined ? 'boolean' : 'string', multiple: repeats };
  const { positionals, values, tokens } = parseOrExplain({ args, options }, advice);

  const given = tokens.flatMap((token) => (token.kind === 'option' ? token.name : []));
  const repeated = given.find((key, index) => given.indexOf(key) < index && !options[key]?.multiple);
  if (repeated) throw mistake(`--${repeated} is given twice. ${advice}`);
  const lacking = verb.operands?.[positionals.length];
  if (lacking?.startsWith('<')) throw mistake(`${name} needs ${lacking}. ${advice}`);
  const extra = positionals[verb.operands?.length ?? 0];
  if (extra !== undefined) throw mistake(`${name} did not expect ${quote(extra)}. ${advice}`);
  return { operands: positionals, values };
}

function parseOrExplain(config: { args: string[]; options: Options }, advice: string) {
  try {
    return parseArgs({ ...config, allowPositionals: true, tokens: true });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    // The rest of that message is about operands which start with a dash.
    const problem = code === 'ERR_PARSE_ARGS_UNKNOWN_OPTION' ? message.split('. To specify')[0] : message;
    throw mistake(`${problem?.replaceAll('\n', ' ').replace(/\.$/, '')}. ${advice}`);
  }
}
