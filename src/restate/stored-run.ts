import type { ObjectContext, ObjectSharedContext } from '@restatedev/restate-sdk';
import { FORMAT_ROW } from '../store/format.js';
import { upgradeLoneRun } from '../store/upgrade/runs.js';
import { packed } from './journal.js';
import { type Ledger, newLedger } from './ledger.js';
import { idOf } from './protocol.js';
import { isRowShard, kindOf, type Shard, type ShardIndex, ShardMissing, Shards } from './shards.js';

interface Root {
  /** Absent in what formats 1 and 2 stored. */
  readonly format?: number;
  readonly index: ShardIndex;
  readonly ledger: Ledger;
}

const ROOT_KEY = 'run';
const shardKey = (name: string): string => `shard/${name}`;

/** One run's rows and ledger, in the state of its virtual object. */
export class StoredRun {
  #loads = 0;
  /** How many large rows of each kind the next miss loads. */
  readonly #batches = new Map<string, number>();
  /** What the upgrade threw. As in `view`, its shards may only have been loaded at different moments. */
  #fault: { readonly error: unknown } | undefined;

  static async read(context: ObjectSharedContext): Promise<StoredRun> {
    const root = await context.get(ROOT_KEY, packed<Root>());
    const id = idOf(context.key);
    const stored = new StoredRun(context, id, new Shards(id, root?.index), root?.ledger ?? newLedger());
    if (root && root.format === undefined) await stored.#upgrade();
    return stored;
  }

  private constructor(
    private readonly context: ObjectSharedContext,
    readonly id: string,
    readonly shards: Shards,
    public ledger: Ledger,
  ) {}

  /** In memory, until the run is next saved. */
  async #upgrade(): Promise<void> {
    await this.load(this.shards.unloaded());
    const convert = (shards: Shards): void => shards.rewrite((keys) => upgradeLoneRun(shards, this.id, keys));
    await this.view(convert, (error) => {
      this.#fault = { error };
    });
  }

  /** Whatever needs a third shard is likely to need them all. Large rows come in growing batches. */
  async loadMissing(name: string): Promise<void> {
    if (!isRowShard(name)) return this.load(++this.#loads > 2 ? this.shards.unloaded() : [name]);
    const kind = kindOf(name);
    const size = this.#batches.get(kind) ?? 1;
    this.#batches.set(kind, 4 * size);
    const rows = this.shards.unloadedRows().filter((other) => kindOf(other) === kind);
    const index = rows.indexOf(name);
    await this.#read([...rows.slice(index), ...rows.slice(0, index).reverse()].slice(0, size));
  }

  load(names: readonly string[]): Promise<void> {
    return this.#read(this.shards.unloaded().filter((name) => names.includes(name)));
  }

  async #read(wanted: readonly string[]): Promise<void> {
    const reads = wanted.map((name) => this.context.get(shardKey(name), packed<Shard>()));
    for (const [index, name] of wanted.entries()) this.shards.load(name, (await reads[index]) ?? new Map());
  }

  /**
   * For a pure function of the rows. Its error is not thrown, but given to `recover`: shards that are loaded
   * while the run moves on may not fit together, and Restate would replay the same ones for ever.
   */
  async view<Result>(read: (shards: Shards) => Result, recover: (error: unknown) => Result): Promise<Result> {
    if (this.#fault) return recover(this.#fault.error);
    for (;;) {
      try {
        return read(this.shards);
      } catch (error) {
        if (!(error instanceof ShardMissing)) return recover(error);
        await this.loadMissing(error.name);
      }
    }
  }

  save(context: ObjectContext): void {
    if (this.#fault) throw this.#fault.error;
    const { index, changed } = this.shards.flush();
    for (const [name, shard] of changed) {
      if (shard.size > 0) context.set(shardKey(name), shard, packed<Shard>());
      else context.clear(shardKey(name));
    }
    context.set(ROOT_KEY, { format: FORMAT_ROW.version, index, ledger: this.ledger }, packed<Root>());
  }
}
