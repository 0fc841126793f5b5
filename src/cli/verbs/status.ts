import type { OpenWait, RunDetails, WaitFields } from '../../contract/api.js';
import type { RunError } from '../../contract/errors.js';
import { quote } from '../../contract/text.js';
import { toJson, toJsonLine } from '../../operator/json.js';
import { counted } from '../../operator/text.js';
import { unknownRun } from '../../rules/refusals.js';
import { clip } from '../../rules/thrown.js';
import { indented, table, time } from '../layout.js';
import type { Verb } from '../verb.js';
import { backlogNote } from './read.js';

const MAX_NAMES = 5;
const MAX_WAITS = 20;
const MAX_LINES = 40;
const MAX_LINE_LENGTH = 500;

type Field = readonly [label: string, value: string | undefined];

export const status: Verb = {
  summary: 'Show a run: its step, wait, error and state.',
  operands: ['<id>'],
  async run(call) {
    const id = call.operands[0] as string;
    const run = await (await call.connect()).status(id);
    const notes = await backlogNote(call);
    if (run === undefined) {
      const error = unknownRun(id);
      throw Object.assign(error, { message: [error.message, ...notes].join(' ') });
    }
    const fields = fieldsOf(run).flatMap(([label, value]) =>
      value ? [[label, clip(value, MAX_LINE_LENGTH)]] : [],
    );
    const lines = [
      ...table(fields),
      ...section('Stack', run.error?.stack),
      ...section('State', toJson(run.state)),
    ];
    return { json: run, lines, notes };
  },
};

function fieldsOf(run: RunDetails): Field[] {
  const { waits, error, compensationErrors = [] } = run;
  const cause = error?.rootCause;
  return [
    ['Run', run.id],
    ['Workflow', `${run.workflow}, version ${run.version}`],
    ['Status', run.status],
    ['Step', run.step],
    ['Parent', run.parentId],
    ['Forked from', run.forkedFrom],
    ...Object.entries(run.tags ?? {}).map(([key, value]): Field => ['Tag', `${key}=${value}`]),
    ['Created', time(run.createdAt)],
    ['Updated', time(run.updatedAt)],
    ['Finished', run.finishedAt && time(run.finishedAt)],
    ['Wakes', run.wakeAt && time(run.wakeAt)],
    ['Deadline', run.deadlineAt && time(run.deadlineAt)],
    ['Blocked', run.blockedReason],
    ...(waits ? callFields(waits) : waitFields(run)),
    [
      'Unconsumed',
      listed(
        Object.entries(run.unconsumedSignals ?? {}).map(([name, count]) =>
          counted(count, `${quote(name)} signal`),
        ),
      ),
    ],
    ['Error', error && describe(error)],
    ['Failed call', error?.call],
    ['Root cause', cause && `${cause.id}: ${cause.message}`],
    ...compensationErrors.map((undo): Field => ['Failed undo', `${placeOf(undo)}: ${describe(undo)}`]),
  ];
}

function callFields(waits: readonly OpenWait[]): Field[] {
  const more = waits.length - MAX_WAITS;
  return [
    ...waits
      .slice(0, MAX_WAITS)
      .flatMap(({ name, wakeAt, ...wait }): Field[] => [
        ...waitFields(wait, `call ${quote(name)}${wait.waitType ? '' : ', delay'}`),
        [wait.waitType ? '  times out' : '  wakes', wakeAt && time(wakeAt)],
      ]),
    ['Wait', more > 0 ? `… ${counted(more, 'more call')}: see --json.` : undefined],
  ];
}

function waitFields({ waitType, waitMode, waitDetails, gateId, prompt }: WaitFields, call?: string): Field[] {
  const { quorum, groupKey, correlation, ...lists } = waitDetails ?? {};
  const summary = [call, waitType, waitMode && `mode ${waitMode}`, quorum && `needs ${quorum}`];
  return [
    ['Wait', summary.filter(Boolean).join(', ')],
    ['  group', groupKey],
    ['  data needs', correlation && toJsonLine({ [correlation.key]: correlation.value })],
    ...Object.entries<string[]>(lists).map(([label, names]): Field => [`  ${label}`, listed(names)]),
    [
      '  prompt',
      prompt === undefined || typeof prompt === 'string' ? prompt : toJson(prompt).replace(/\n */g, ' '),
    ],
    ['  gate id', gateId],
  ];
}

function placeOf({ step, call }: RunError): string {
  return call === undefined ? step : `${step}, call ${quote(call)}`;
}

function describe({ code, message }: RunError): string {
  return `${code}: ${message}`;
}

function listed(names: readonly string[]): string {
  const more = names.length - MAX_NAMES;
  return names.slice(0, MAX_NAMES).join(', ') + (more > 0 ? ` and ${more.toLocaleString('en-US')} more` : '');
}

function section(title: string, text: string | undefined): string[] {
  if (text === undefined) return [];
  const lines = text.split('\n');
  const shown = lines.slice(0, MAX_LINES).map((line) => clip(line, MAX_LINE_LENGTH));
  if (lines.length > MAX_LINES)
    shown.push(`… ${counted(lines.length - MAX_LINES, 'more line')}: see --json.`);
  return ['', title, ...indented(shown)];
}
