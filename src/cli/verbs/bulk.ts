import type { Connection } from '../../contract/api.js';
import type { BulkResult, RunFilter } from '../../contract/finding.js';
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
  'dry-run': { help: 'Only count the runs that match.' },
  yes: { help: 'Do not ask first.' },
};

const matching = (count: number): string => `${counted(count, 'run')} ${count === 1 ? 'matches' : 'match'}.`;

function bulk({ summary, options, ask, done, read, send }: Bulk): Verb {
  async function run(call: Call): Promise<Report> {
    const connection = await call.connect();
    const filter = readFilter(call);
    if (Object.keys(filter).length === 0)
      throw mistake('Say which runs, with a filter such as --status, --workflow or --tag.');
    const given = await read?.(call);
    if (call.has('dry-run') || !call.has('yes')) {
      call.progress('Counting');
      const { matched } = await send(connection, filter, true, call, given);
      const json = { matched, changed: 0, queued: false };
      if (call.has('dry-run') || matched === 0)
        return { json, lines: [`${matching(matched)} Nothing changed.`] };
      if (!(await call.confirm(`${matching(matched)} ${ask} ${matched === 1 ? 'it' : 'them'}?`)))
        return {
          json,
          lines: ['Nothing changed. To go ahead, answer y or pass --yes.'],
          exitCode: EXIT.refused,
        };
    }
    call.progress(WAITING);
    const { matched, changed, queued = false } = await send(connection, filter, false, call, given);
    const outcome = changed === 0 ? 'Nothing changed.' : `${done} ${counted(changed, 'run')}.`;
    return {
      json: { matched, changed, queued },
      lines: [`${matching(matched)} ${queued ? QUEUED : outcome}`],
    };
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
