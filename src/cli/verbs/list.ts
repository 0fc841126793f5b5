import { readListOptions } from '../../client/filters.js';
import type { RunPage, RunSummary } from '../../contract/api.js';
import { quote } from '../../contract/text.js';
import { toJson } from '../../operator/json.js';
import { commandLine, counted } from '../../operator/text.js';
import { FILTER_OPTIONS, filterFlags, readFilter } from '../filters.js';
import { Columns, time } from '../layout.js';
import type { Call, Verb } from '../verb.js';
import { backlogNote } from './read.js';

// It holds no more runs than this, whatever the limit.
const PART_SIZE = 500;
const HEADER = ['ID', 'WORKFLOW', 'STATUS', 'STEP', 'UPDATED'];

export const list: Verb = {
  summary: 'List runs, newest first.',
  options: {
    ...FILTER_OPTIONS,
    limit: { value: 'n', help: 'Runs on a page. Default 100.' },
    cursor: { value: 'cursor', help: 'Where the page before ended.' },
  },
  async run(call) {
    const filter = readFilter(call);
    const connection = await call.connect();
    const options = { ...filter, limit: call.number('limit'), cursor: call.text('cursor') };
    const page = new LongPage(readListOptions(options).limit, (limit, cursor = options.cursor) =>
      connection.list({ ...filter, limit, cursor }),
    );
    const isRead = await (call.has('json') ? printJson(call, page) : printTable(call, page));
    if (!isRead || call.has('json')) return { json: undefined, lines: [] };
    const { cursor, damaged = [] } = page;
    const next = commandLine('list', [], {
      ...filterFlags(call, filter),
      limit: call.text('limit'),
      cursor,
      store: call.store,
    });
    return {
      json: undefined,
      lines: [],
      notes: [
        ...damaged.map((id) => `Run ${quote(id)} is damaged: see waitstate verify, and waitstate salvage.`),
        ...(cursor === undefined ? [] : [`Next page: ${next}`]),
        ...(await backlogNote(call)),
      ],
    };
  },
};

/** A page that is read in parts, and can be gone through again. */
class LongPage {
  /** Those of the whole page, once it has been gone through. */
  cursor: string | undefined;
  damaged: string[] | undefined;
  #first: RunPage | undefined;

  constructor(
    private readonly limit: number,
    private readonly read: (limit: number, cursor?: string) => Promise<RunPage>,
  ) {}

  /** None is empty. */
  async *parts(): AsyncGenerator<readonly RunSummary[], void> {
    this.#first ??= await this.read(Math.min(this.limit, PART_SIZE));
    this.damaged = undefined;
    let part = this.#first;
    for (let left = this.limit - PART_SIZE; ; left -= PART_SIZE) {
      this.cursor = part.cursor;
      if (part.damaged) this.damaged = [...(this.damaged ?? []), ...part.damaged];
      if (part.runs.length > 0) yield part.runs;
      if (left <= 0 || part.cursor === undefined) return;
      part = await this.read(Math.min(left, PART_SIZE), part.cursor);
    }
  }
}

/** Prints what `toJson` would make of the whole. False if its reader has left. */
async function printJson(call: Call, page: LongPage): Promise<boolean> {
  // The last line of a run waits to learn whether a comma follows it.
  let held: string | undefined;
  for await (const runs of page.parts()) {
    const lines = toJson({ runs }).split('\n').slice(0, -2);
    const next = lines.pop();
    if (!(await call.print(held === undefined ? lines : [`${held},`, ...lines.slice(2)]))) return false;
    held = next;
  }
  const rest = toJson({ runs: [], cursor: page.cursor, damaged: page.damaged });
  return call.print((held === undefined ? rest : `${held}\n  ${rest.slice(rest.indexOf(']'))}`).split('\n'));
}

/** Goes through the page twice, since the first line depends on the widest cell. */
async function printTable(call: Call, page: LongPage): Promise<boolean> {
  const columns = new Columns();
  columns.fit([HEADER]);
  for await (const runs of page.parts()) columns.fit(runs.map(rowOf));
  let header = [HEADER];
  for await (const runs of page.parts()) {
    if (!(await call.print(columns.lines([...header, ...runs.map(rowOf)])))) return false;
    header = [];
  }
  return header.length === 0 || call.print(['No runs.']);
}

function rowOf({ id, workflow, status, failedUndos, step = '', updatedAt }: RunSummary): string[] {
  const shown = failedUndos ? `${status} (${counted(failedUndos, 'failed undo')})` : status;
  return [id, workflow, shown, step, time(updatedAt)];
}
