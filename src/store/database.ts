/** Keys from `from` up to but not including `to`, in the order of their UTF-8 bytes. */
export interface KeyRange {
  readonly from: string;
  readonly to: string;
  readonly reverse: boolean;
  readonly limit: number;
}

/** Undefined deletes the key. */
export type Writes = ReadonlyMap<string, Uint8Array | undefined>;

/** The little that the store asks of LMDB, so that a simulation can stand in for it. */
export interface Database {
  /** The indexes in which the check at its opening saw a bad row, each by its prefix. */
  readonly damagedIndexes?: Iterable<string>;
  get(key: string): Uint8Array | undefined;
  scan(range: KeyRange): { key: string; value: Uint8Array }[];
  /** All or nothing, and on disk when it resolves. One at a time. `amidHandlers` may be using the threads that it needs. */
  commit(writes: Writes, amidHandlers?: boolean): Promise<void>;
  /** Copies the last commit into a new or empty directory. A compact copy has no free pages. */
  backup(directory: string, options?: { readonly compact: boolean }): Promise<void>;
  /** Calls back, until it closes, when another process may have written. A simulation has no such thing. */
  onVisit?(callback: () => void): void;
  /** Another process has called lately, and may be waiting for a commit. */
  readonly hasVisitor?: boolean;
  /** Lets go of the commit that was last read, so the next read sees what other processes have committed. */
  refresh?(): void;
  close(): Promise<void>;
}
