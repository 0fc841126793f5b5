import type { HistoryCall, HistoryEntry, RerunOptions } from '../../contract/rerun.js';
import { quote } from '../../contract/text.js';
import { toJsonLine } from '../../operator/json.js';
import { leftOutNotes } from '../../operator/left-out.js';
import { mistake } from '../../operator/mistake.js';
import { counted } from '../../operator/text.js';
import { clip } from '../../rules/thrown.js';
import { jsonOption, readJson } from '../json.js';
import { table, time } from '../layout.js';
import type { Call, Verb } from '../verb.js';
import { QUEUED, WAITING } from './steer.js';

const MAX_VALUE_LENGTH = 80;

const START_OPTIONS = {
  from: { value: 'step', help: 'The step to go back to. Default: the first.' },
  call: { value: 'name', help: 'With --from a script: keep the calls before this one.' },
  occurrence: { value: 'n', help: 'With --call: which call of that name. Default 1.' },
  patch: jsonOption('Merged into the state'),
};

export const RERUN_OPTIONS = {
  ...START_OPTIONS,
  input: jsonOption('Replaces the state, and starts at the first step'),
  dependents: { help: 'Also send back every run that used its result, or failed for want of it.' },
};

async function readStart(call: Call): Promise<Pick<RerunOptions, 'from' | 'patch'>> {
  const [step, name, occurrence] = [call.text('from'), call.text('call'), call.number('occurrence')];
  if (occurrence !== undefined && name === undefined) throw mistake('--occurrence needs --call.');
  if (name !== undefined && step === undefined) throw mistake("--call needs --from, with the script's name.");
  const from = step !== undefined && name !== undefined ? { step, call: name, occurrence } : step;
  return { from, patch: (await readJson(call, 'patch')) as object | undefined };
}

export async function readRerunOptions(call: Call): Promise<RerunOptions> {
  const input = (await readJson(call, 'input')) as object | undefined;
  return { ...(await readStart(call)), input, dependents: call.has('dependents') };
}

export const rerun: Verb = {
  summary: 'Send a finished run back to a step, and list the runs that go back.',
  operands: ['<id>'],
  options: {
    ...RERUN_OPTIONS,
    interrupt: { help: 'Also take a run that is unfinished. Its waiters notice nothing.' },
    'dry-run': { help: 'Only list the runs.' },
    'idempotency-key': { value: 'key', help: 'A second command with this key does nothing.' },
  },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    const dryRun = call.has('dry-run');
    const options = {
      ...(await readRerunOptions(call)),
      interrupt: call.has('interrupt'),
      dryRun,
      idempotencyKey: call.text('idempotency-key'),
    };
    call.progress(WAITING);
    const { ids, refusals } = await connection.rerun(call.operands[0] as string, options);
    const queued = call.wasQueued();
    const done =
      ids.length === 0
        ? 'Nothing changed: a rerun has had this key.'
        : `${dryRun ? 'Would send' : 'Sent'} back ${counted(ids.length, 'run')}.`;
    const notes = [queued ? QUEUED : done, ...leftOutNotes(refusals)];
    return { json: { ids, refusals, queued }, lines: ids, notes };
  },
};

export const fork: Verb = {
  summary: 'Start a new run from a step of another, and print its id.',
  operands: ['<id>'],
  options: {
    ...START_OPTIONS,
    id: { value: 'id', help: 'Choose its id. A second fork with this id starts nothing.' },
  },
  writes: true,
  async run(call) {
    const connection = await call.connect();
    const options = { ...(await readStart(call)), id: call.text('id') };
    call.progress(WAITING);
    const id = await connection.fork(call.operands[0] as string, options);
    const queued = call.wasQueued();
    return { json: { id, queued }, lines: [id], notes: queued ? [QUEUED] : [] };
  },
};

export const history: Verb = {
  summary: "List a run's last visit to each step, and its scripts' calls, with what they gave.",
  operands: ['<id>'],
  options: {
    limit: { value: 'n', help: 'How many calls to list of each script. Default 1,000.' },
    cursor: { value: 'text', help: "Go on with a script's calls from an earlier page." },
  },
  async run(call) {
    const options = { limit: call.number('limit'), cursor: call.text('cursor') };
    const entries = await (await call.connect()).history(call.operands[0] as string, options);
    const rows = entries.flatMap((entry) => [
      rowOf(entry.step, entry, entry.patch),
      ...(entry.calls ?? []).map((one) => rowOf(`  ${one.name}#${one.occurrence}`, one, outcomeOf(one))),
    ]);
    const notes = entries.flatMap(({ step, cursor }) =>
      cursor ? `Step ${quote(step)} has more calls: add --cursor ${cursor}` : [],
    );
    return { json: entries, lines: table([['STEP', 'STARTED', 'TOOK', 'ATTEMPTS', 'GAVE'], ...rows]), notes };
  },
};

function rowOf(
  name: string,
  { startedAt, endedAt, attempts }: HistoryEntry | HistoryCall,
  value: unknown,
): (string | number)[] {
  const took = endedAt ? `${Number(endedAt) - Number(startedAt)} ms` : '';
  return [
    name,
    time(startedAt),
    took,
    attempts,
    value === undefined ? '' : clip(toJsonLine(value), MAX_VALUE_LENGTH),
  ];
}

function outcomeOf({ value, error, withdrawn }: HistoryCall): unknown {
  return error ? { error: error.code } : withdrawn ? { withdrawn } : value;
}
