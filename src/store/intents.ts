import type { BulkRefusal } from '../contract/finding.js';
import type { Tags } from '../contract/tags.js';
import type { BulkCommand } from '../rules/commands.js';
import type { LiteralIds } from '../rules/literal-ids.js';
import type { Places } from '../rules/script/calls.js';
import type { Layer } from '../state/layers.js';
import { pageKey } from './batches.js';
import { sortable } from './keys.js';
import type { Rows } from './rows.js';
import { Table } from './table.js';

/** Work that is too wide for one commit, and must be finished once it has begun. `id` is the run it is for. */
export type Intent =
  | FanOutIntent
  | CleanUpIntent
  | CancelIntent
  | RetryIntent
  | RerunIntent
  | DiscardIntent
  | AbandonIntent
  | EraseIntent
  | CancelTreeIntent
  | BulkIntent;

/** Starts children from saved pages of their inputs. */
export interface FanOutIntent {
  readonly kind: 'fanOut';
  readonly id: string;
  readonly workflow: string;
  readonly version: number;
  readonly deadlineMs: number | undefined;
  readonly literals: LiteralIds;
  readonly priority: number;
  readonly tags?: Tags | undefined;
  readonly cancelsWithParent?: boolean;
  /** The intent is one of this layer's heirs. */
  inherited: string | undefined;
  /** False until every input has been checked. The pages of one that is left so are thrown away. */
  isChecked: boolean;
  pageCount: number;
  nextPage: number;
}

/** Deletes the items or calls of a step that the run has left. */
export interface CleanUpIntent {
  readonly kind: 'cleanUp';
  readonly id: string;

  readonly itemCount: number;
  /** The outcomes of a script's calls. */
  readonly calls?: Places;
}

export interface CancelIntent {
  readonly kind: 'cancel';
  readonly id: string;
  readonly ids: readonly string[];
  /** Spares those that another run is waiting for. */
  readonly unlessAwaited: boolean;
}

export interface RetryIntent {
  readonly kind: 'retry';
  readonly id: string;
  readonly ids: readonly string[];
  /** A run that failed later than this, in the order of finishes, has been retried already. */
  readonly order: number;
}

/** Sends back the runs downstream of one that is being rerun. */
export interface RerunIntent {
  readonly kind: 'rerun';
  readonly id: string;
  readonly ids: readonly string[];
  /** Dependents that stay as they are, since others replace them.  */
  readonly spared?: readonly string[];
  /** Marks the runs that it has sent back. */
  readonly tick: number;
}

export function isRevival(intent: Intent): intent is RetryIntent | RerunIntent {
  return intent.kind === 'retry' || intent.kind === 'rerun';
}

/** Clears up after the steps that a rerun has taken back, which the run was in between these two ticks. */
export interface DiscardIntent {
  readonly kind: 'discard';
  readonly id: string;
  readonly from: number;
  readonly to: number;
  readonly keptChildren: readonly string[];
  /** The outcomes that a script keeps. They are copied `offset` places on, into the visit that begins at `start`. */
  readonly calls:
    | {
        readonly step: string;
        readonly passes: readonly number[];
        readonly places: readonly number[];
        readonly start: number;
        readonly offset: number;
        readonly isPatched?: boolean;
      }
    | undefined;
}

/** Cancels the children that go with a run which has failed or been cancelled. */
export interface AbandonIntent {
  readonly kind: 'abandon';
  readonly id: string;
  /** The run's sequence number, which all of its children come after. */
  readonly after: number;
}

/** Deletes the rows of a run whose record has been pruned. */
export interface EraseIntent {
  readonly kind: 'erase';
  readonly id: string;
  readonly record: readonly unknown[];
}

/** Cancels the runs below one. */
export interface CancelTreeIntent {
  readonly kind: 'cancelTree';
  readonly id: string;
  readonly sequence: number;
  readonly at: number;
}

/** What a bulk call has done so far. */
export interface BulkTally {
  matched: number;
  changed: number;
  alsoChanged?: number;
  refusals?: (BulkRefusal & { readonly sequence: number })[];
}

/** Applies a command to each of the runs in `matches`. Its `id` is no run's. */
export interface BulkIntent extends Pick<BulkCommand, 'type' | 'options'>, BulkTally {
  readonly kind: 'bulk';
  readonly id: string;
  /** The time of the call, and the store's count of finishes then. */
  readonly at: number;
  readonly order: number;
  /** The key of its request in the inbox, if it came from there. */
  readonly letter: string | undefined;
  /** False until every run has been looked at. The matches of one that is left so are thrown away. */
  isMatched: boolean;
  /** The matches to skip have lost their marks, and the other runs to change have theirs. */
  isPlanned?: boolean;
}

export type InputPage = readonly (readonly [id: string, input: Layer])[];

/** By number. Most are finished before the next commit, and never reach the disk. */
export class Intents {
  readonly #intents: Table<Intent>;
  readonly #pages: Table<InputPage>;

  constructor(rows: Rows) {
    this.#intents = new Table(rows, 'sweep', { isFleeting: true });
    this.#pages = new Table(rows, 'input');
  }

  /** Oldest first. */
  *all(): Generator<[number: number, intent: Intent], void> {
    for (const { key, value } of this.#intents.all()) yield [Number.parseInt(key, 16), value];
  }

  add(number: number, intent: Intent): void {
    this.#intents.add(sortable(number), intent);
  }

  /** Call after each change. */
  put(number: number, intent: Intent): void {
    this.#intents.put(sortable(number), intent);
  }

  delete(number: number): void {
    this.#intents.delete(sortable(number));
  }

  putPage(number: number, page: number, inputs: InputPage): void {
    this.#pages.add(pageKey(number, page), inputs);
  }

  takePage(number: number, page: number): InputPage {
    const inputs = this.#pages.require(pageKey(number, page));
    this.#pages.delete(pageKey(number, page));
    return inputs;
  }
}

/** Names a bulk call's lists in `matches`. */
export function bulkListsOf(sweep: number): Record<'matched' | 'reached' | 'revived' | 'spared', string> {
  const matched = sortable(sweep);
  return {
    /** The matches that it has yet to come to. */
    matched,
    /** The same for the runs that its options lead to. */
    reached: `${matched}*`,
    /** The runs that it has sent back, and whose dependents are to follow. */
    revived: `${matched}+`,
    /** The dependents that stay as they are. */
    spared: `${matched}-`,
  };
}
