import type { Row, Rows } from './rows.js';

/** Rows of one kind under keys of the caller's choosing. */
export class Table<Value> {
  readonly #prefix: string;

  constructor(
    private readonly rows: Rows,
    name: string,
  ) {
    this.#prefix = `${name}/`;
  }

  get(key: string): Value | undefined {
    return this.rows.get(this.#prefix + key);
  }

  /** For a key that another row says is there. */
  require(key: string): Value {
    return this.rows.require(this.#prefix + key);
  }

  put(key: string, value: Value): void {
    this.rows.put(this.#prefix + key, value);
  }

  delete(key: string): void {
    this.rows.delete(this.#prefix + key);
  }

  /** Committed rows whose keys have the prefix, in order and without it. */
  all(prefix = ''): Generator<Row<Value>, void> {
    return this.rows.scanAll(this.#prefix + prefix);
  }

  /** The same for a table whose keys are all that it says, so that a bad row is only warned of. */
  marks(): Generator<Row<unknown>, void> {
    return this.rows.allEntries(this.#prefix);
  }
}
