import { inheritedTags } from '../../contract/tags.js';
import type { ListedDependencies } from '../../rules/dependencies.js';
import type { Soon } from '../../rules/work.js';
import { ROOM, type Work } from '../../rules/work.js';
import type { FanOutIntent, InputPage } from '../../store/intents.js';
import type { Store } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Origin, RunFactory } from '../runs/create.js';
import type { Children, Peers } from '../runs/peers.js';
import type { Run } from '../runs/run.js';
import type { WorkingSet } from '../runs/working-set.js';
import type { Sweep, Sweeps } from './sweeps.js';

const MAX_PAGE_BYTES = 256 * 1024;

interface CreateParts {
  readonly store: Store;
  readonly runs: WorkingSet;
  readonly factory: RunFactory;
}

interface Parts extends CreateParts {
  readonly environment: Environment;
  readonly sweeps: Sweeps;
}

/** The other runs of an engine, which are all in its store. */
export class LocalPeers implements Peers {
  constructor(private readonly parts: Parts) {}

  /** Inputs that fill more than a page are saved as they are checked, and no child is made before the last. */
  *start(
    { record }: Run,
    { program, inherited, literals, inputs, cancelsWithParent }: Children,
  ): Work<boolean> {
    const { store, environment, factory, sweeps } = this.parts;
    const { name: workflow, version, deadlineMs } = program.definition;
    const intent: FanOutIntent = {
      kind: 'fanOut',
      id: record.id,
      workflow,
      version,
      deadlineMs,
      literals,
      priority: record.priority,
      tags: inheritedTags(record.tags),
      cancelsWithParent,
      inherited: undefined,
      isChecked: false,
      pageCount: 0,
      nextPage: 0,
    };
    let sweep: Sweep | undefined;
    let page: InputPage[number][] = [];
    let pageBytes = 0;
    const savePage = (): void => {
      sweep ??= sweeps.open(intent);
      store.intents.putPage(sweep.number, intent.pageCount++, page);
      store.intents.put(sweep.number, intent);
      page = [];
      pageBytes = 0;
    };
    // Children that start children would otherwise never give way.
    if (record.parentId !== undefined) yield ROOM;
    try {
      for (const entry of inputs) {
        if (page.length >= environment.batchSize || pageBytes >= MAX_PAGE_BYTES) {
          savePage();
          yield ROOM;
        }
        page.push(entry);
        pageBytes += entry[1].sizeBytes;
        yield;
      }
      if (page.length === 0) return true;
      intent.inherited = factory.share(inherited, sweep ? 1 : page.length);
      intent.isChecked = true;
      record.hasBoundChildren ||= cancelsWithParent;
      const origin = originOf(intent);
      if (sweep) savePage();
      else for (const [id, input] of page) factory.create(origin, id, input);
      return sweep === undefined;
    } finally {
      if (sweep) sweeps.run(sweep);
    }
  }

  fetch(_waiter: Run, read: () => Soon<ListedDependencies>): Soon<ListedDependencies> {
    return read();
  }

  cancel(id: string, ids: readonly string[], { unlessAwaited }: { unlessAwaited: boolean }): void {
    this.parts.sweeps.start({ kind: 'cancel', id, ids, unlessAwaited });
  }

  cancelChildren(id: string, ids: readonly string[]): Work {
    const { sweeps } = this.parts;
    return sweeps.perform(sweeps.open({ kind: 'cancel', id, ids, unlessAwaited: false }));
  }
}

const originOf = (intent: FanOutIntent): Origin => ({ ...intent, parentId: intent.id });

/** A page leaves the store in the commit that holds its children. */
export function* fanOut(
  { store, runs, factory }: CreateParts,
  { number, intent }: Sweep<FanOutIntent>,
): Work {
  const origin = originOf(intent);
  const { inherited } = intent;
  while (intent.nextPage < intent.pageCount) {
    const page = store.intents.takePage(number, intent.nextPage++);
    store.intents.put(number, intent);
    const fresh = intent.isChecked ? page.filter(([id]) => runs.peek(id) === undefined) : [];
    if (inherited !== undefined) store.inherited.addHeirs(inherited, fresh.length);
    for (const [id, input] of fresh) factory.create(origin, id, input);
    yield ROOM;
  }
  if (inherited !== undefined) store.inherited.addHeirs(inherited, -1);
}
