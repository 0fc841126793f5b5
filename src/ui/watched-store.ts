import { statSync } from 'node:fs';
import { join } from 'node:path';
import { openConnection } from '../connect/connection.js';
import { readStore } from '../connect/reader.js';
import type { Connection } from '../contract/api.js';
import { DATA_FILE } from '../store/files.js';
import type { RunSource } from '../views/source.js';
import { PendingCommands } from './pending.js';

export interface OpenStore {
  readonly path: string;
  readonly client: Connection;
  readonly pending: PendingCommands;
  /** How many of its commands have found no engine. */
  queuedCount: number;
  read<Result>(read: (source: RunSource) => Result): Result;
}

/** Whichever store is at a path now: one may be deleted, or restored from a backup, under an open page. */
export class WatchedStore {
  #current: { readonly file: bigint | undefined; readonly opened: Promise<OpenStore> } | undefined;

  constructor(private readonly path: string) {}

  async open(): Promise<OpenStore> {
    const file = statSync(this.path, { throwIfNoEntry: false })?.isDirectory()
      ? statSync(join(this.path, DATA_FILE), { bigint: true, throwIfNoEntry: false })?.ino
      : undefined;
    if (this.#current === undefined || this.#current.file !== file)
      this.#current = { file, opened: this.close().then(() => this.#connect()) };
    const current = this.#current;
    return current.opened.catch((error: unknown) => {
      if (this.#current === current) this.#current = undefined;
      throw error;
    });
  }

  async close(): Promise<void> {
    const store = await this.#current?.opened.catch(() => undefined);
    await store?.client.close();
  }

  async #connect(): Promise<OpenStore> {
    const { path } = this;
    const client = await openConnection(path, { readOnly: false, onQueued: () => store.queuedCount++ });
    const store: OpenStore = {
      path,
      client,
      pending: new PendingCommands(),
      queuedCount: 0,
      read: (read) => readStore(client, read),
    };
    return store;
  }
}
