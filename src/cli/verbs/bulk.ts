import type { Connection } from '../../contract/api.js';
import type { BulkResult, RunFilter } from '../../contract/finding.js';
import { restOfBulk } from '../../operator/bulk.js';
import { mistake } from '../../operator/mistake.js';
import { counted } from '../../operator/text.js';
import { FILTER_OPTIONS, readFilter } from '../filters.js';
import { type Call, EXIT, type Report, type Verb } from '../verb.js';
import { RERUN_OPTIONS, readRerunOptions } from './rerun.js';
import { QUEUED, WAITING } from './steer.js';

interface Bulk extends Pick<Verb, 'summary' | 'options'> {
  /** These read "<ask> them?" and "<done> 3 runs". */
  readonly ask: string;
  readonly done: string;
  /** Read once, since standard input can be. */
  read?(call: Call): Promise<object>;
  send(
    connection: Connection,
    filter: RunFilter,
    dryRun: boolean,
    call: Call,
    options: object | undefined,
  ): Promise<BulkResult>;
}

const OPTIONS = {
  'dry-run': { help: 'Only say what would change, and what would be skipped.' },
  yes: { help: 'Do not ask first.' },
};

const matching = (count: number): string => `${counted(count, 'run')} ${count === 1 ? 'matches' : 'match'}.`;

function report(result: BulkResult, isDryRun: boolean, outcome: string): Report {
  const { sentences, refusals } = restOfBulk(result, isDryRun);
  return {
    json: { ...result, queued: result.queued ?? false },
    lines: [
      [matching(result.matched), outcome, ...sentences].join(' '),
      ...refusals.map((line) => `  ${line}`),
    ],
  };
}

function bulk({ summary, options, ask, done, read, send }: Bulk): Verb {
  async function run(call: Call): Promise<Report> {
    const connection = await call.connect();
    const filter = readFilter(call);
    if (Object.keys(filter).length === 0)
      throw mistake('Say which runs, with a filter such as --status, --workflow or --tag.');
    const given = await read?.(call);
    if (call.has('dry-run') || !call.has('yes')) {
      call.progress('Counting');
      const forecast = await send(connection, filter, true, call, given);
      const { matched, changed } = forecast;
      if (call.has('dry-run') || matched === 0) return report(forecast, true, 'Nothing changed.');
      const question = `${ask} ${changed < matched ? 'the rest' : matched === 1 ? 'it' : 'them'}?`;
      if (
        !(await call.confirm(
          [matching(matched), ...restOfBulk(forecast, true).sentences, question].join(' '),
        ))
      )
        return {
          json: { matched, changed: 0, alsoChanged: 0, skipped: 0, refusals: [], queued: false },
          lines: ['Nothing changed. To go ahead, answer y or pass --yes.'],
          exitCode: EXIT.refused,
        };
    }
    call.progress(WAITING);
    const result = await send(connection, filter, false, call, given);
    const isIdle = result.changed + result.alsoChanged === 0;
    const outcome = isIdle ? 'Nothing changed.' : `${done} ${counted(result.changed, 'run')}.`;
    return report(result, false, result.queued ? QUEUED : outcome);
  }
  return { summary, options: { ...FILTER_OPTIONS, ...options, ...OPTIONS }, writes: true, run };
}

export const retryMany = bulk({
  summary: 'Retry the failed runs that match a filter.',
  options: {
    dependencies: { help: 'First retry the failed runs upstream of each.' },
    dependents: { help: 'Also retry the runs downstream that failed because of each.' },
  },
  ask: 'Retry',
  done: 'Retried',
  send: (connection, filter, dryRun, call) =>
    connection.retryMany(filter, {
      dryRun,
      dependencies: call.has('dependencies'),
      dependents: call.has('dependents'),
    }),
});

export const cancelMany = bulk({
  summary: 'Cancel the unfinished runs that match a filter.',
  options: { descendants: { help: 'Also cancel the unfinished runs below each.' } },
  ask: 'Cancel',
  done: 'Cancelled',
  send: (connection, filter, dryRun, call) =>
    connection.cancelMany(filter, { dryRun, descendants: call.has('descendants') }),
});

export const rerunMany = bulk({
  summary: 'Send the finished runs that match a filter back to a step.',
  options: RERUN_OPTIONS,
  ask: 'Rerun',
  done: 'Sent back',
  read: readRerunOptions,
  send: (connection, filter, dryRun, _call, options) => connection.rerunMany(filter, { ...options, dryRun }),
});
