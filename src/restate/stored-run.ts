import type { ObjectContext, ObjectSharedContext, Serde } from '@restatedev/restate-sdk';
import { type Ledger, newLedger } from './ledger.js';
import { CONTENT_TYPE, decode, encode, idOf } from './protocol.js';
import { type Shard, type ShardIndex, ShardMissing, Shards } from './shards.js';

export function packed<Value>(): Serde<Value> {
  return { contentType: CONTENT_TYPE, serialize: encode, deserialize: decode<Value> };
}

interface Root {
  readonly index: ShardIndex;
  readonly ledger: Ledger;
}

const ROOT_KEY = 'run';
const shardKey = (name: string): string => `shard/${name}`;

/** One run's rows and ledger, in the state of its virtual object. */
export class StoredRun {
  #loads = 0;

  static async read(context: ObjectSharedContext): Promise<StoredRun> {
    const root = await context.get(ROOT_KEY, packed<Root>());
    const id = idOf(context.key);
    return new StoredRun(context, id, new Shards(id, root?.index), root?.ledger ?? newLedger());
  }

  private constructor(
    private readonly context: ObjectSharedContext,
    readonly id: string,
    readonly shards: Shards,
    public ledger: Ledger,
  ) {}

  /** Whatever needs a third shard is likely to need them all. */
  async loadMissing(name: string): Promise<void> {
    await this.load(++this.#loads > 2 ? this.shards.unloaded() : [name]);
  }

  async load(names: readonly string[]): Promise<void> {
    const wanted = this.shards.unloaded().filter((name) => names.includes(name));
    const reads = wanted.map((name) => this.context.get(shardKey(name), packed<Shard>()));
    for (const [index, name] of wanted.entries()) this.shards.load(name, (await reads[index]) ?? new Map());
  }

  /**
   * For a pure function of the rows. Its error is not thrown, but given to `recover`: shards that are loaded
   * while the run moves on may not fit together, and Restate would replay the same ones for ever.
   */
  async view<Result>(read: (shards: Shards) => Result, recover: (error: unknown) => Result): Promise<Result> {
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
    const { index, changed } = this.shards.flush();
    for (const [name, shard] of changed) {
      if (shard.size > 0) context.set(shardKey(name), shard, packed<Shard>());
      else context.clear(shardKey(name));
    }
    context.set(ROOT_KEY, { index, ledger: this.ledger }, packed<Root>());
  }
}
