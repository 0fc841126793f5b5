import { createRequire } from 'node:module';
import { type ErrorCode, WaitstateError } from '../contract/errors.js';
import { quote } from '../contract/text.js';
import { toJson } from '../operator/json.js';
import { mistake } from '../operator/mistake.js';
import { parseCall, splitVerb } from './arguments.js';
import { VerbCall } from './call.js';
import { overview, verbHelp } from './help.js';
import { asText } from './layout.js';
import { EXIT, type Report, type Terminal } from './verb.js';
import { VERBS } from './verbs/index.js';

const USAGE_CODES: readonly ErrorCode[] = [
  'invalid_argument',
  'invalid_id',
  'invalid_input',
  'invalid_value',
];

/** Gives the exit code. Only a bug makes it reject. */
export async function main(args: readonly string[], terminal: Terminal): Promise<number> {
  const { stdout, stderr } = terminal;
  const isJson = args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json');
  try {
    const { json, lines, notes = [], exitCode = 0, stop } = await perform(args, terminal);
    const interrupted = stop && interruption(terminal);
    stdout.write(isJson && json !== undefined ? `${toJson(json)}\n` : asText(lines));
    if (!isJson) stderr.write(asText(notes));
    await interrupted?.then(stop);
    return exitCode;
  } catch (error) {
    if (!(error instanceof WaitstateError)) throw error;
    const { code, message, id, step, path } = error;
    const json = { error: { code, message, id, step, path } };
    stderr.write(isJson ? `${toJson(json)}\n` : asText([`waitstate: ${message} (${code})`]));
    return exitCodeOf(code);
  }
}

async function perform(args: readonly string[], terminal: Terminal): Promise<Report> {
  const { name, flags, rest } = splitVerb(args);
  if (name === undefined && flags.version) {
    const { version } = createRequire(import.meta.url)('waitstate/package.json');
    return { json: { version }, lines: [version] };
  }
  if (name === undefined && !flags.help) return { json: undefined, lines: overview(), exitCode: EXIT.usage };
  if (name === undefined) return { json: undefined, lines: overview() };
  if (name === 'help') return perform([...rest, '--help'], terminal);
  const verb = VERBS.get(name);
  if (!verb)
    throw mistake(`There is no verb ${quote(name)}. The verbs are: ${[...VERBS.keys()].join(', ')}.`);
  if (flags.help) return { json: undefined, lines: verbHelp(name, verb) };

  const call = new VerbCall(verb, parseCall(name, verb, rest), terminal);
  try {
    return await verb.run(call);
  } finally {
    await call.end();
  }
}

function interruption(terminal: Terminal): Promise<void> {
  return new Promise((resolve) => {
    terminal.once('SIGINT', resolve);
    terminal.once('SIGTERM', resolve);
  });
}

function exitCodeOf(code: ErrorCode): number {
  if (code.startsWith('store_')) return EXIT.store;
  if (code === 'unknown_run' || code === 'unknown_workflow') return EXIT.notFound;
  return USAGE_CODES.includes(code) ? EXIT.usage : EXIT.refused;
}
