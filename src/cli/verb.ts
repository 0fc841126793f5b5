import type { Connection } from '../contract/api.js';

/** What the command takes from its process. */
export interface Terminal {
  readonly stdin: AsyncIterable<Uint8Array>;
  readonly stdout: { write(text: string, done?: (error?: Error | null) => void): unknown };
  readonly stderr: { write(text: string): unknown; readonly isTTY?: boolean };
  readonly env: Readonly<Record<string, string | undefined>>;
  once(signal: 'SIGINT' | 'SIGTERM', listener: () => void): unknown;
}

export interface Option {
  /** Names the value in the help. A switch has none. */
  readonly value?: string;
  readonly help: string;
  /** It may be given several times. */
  readonly repeats?: boolean;
}

/** One use of a verb. */
export interface Call {
  readonly store: string;
  readonly operands: readonly string[];
  readonly stdin: Terminal['stdin'];
  text(option: string): string | undefined;
  /** For an option that repeats. */
  texts(option: string): readonly string[];
  number(option: string): number | undefined;
  has(option: string): boolean;
  /** It is closed when the verb ends. */
  connect(): Promise<Connection>;
  /** Whether a command was stored with no engine to apply it. */
  wasQueued(): boolean;
  /** Writes lines at once, no faster than they are read. False when nobody is reading any more. */
  print(lines: readonly string[]): Promise<boolean>;
  /** Asks on standard error, and reads a line. Anything but yes is no. */
  confirm(question: string): Promise<boolean>;
  /** Shown on a terminal if the work goes on for long. */
  progress(text: string): void;
}

/** What a verb has to say. Lines are escaped as they are written, so they may hold users' text. */
export interface Report {
  readonly json: unknown;
  readonly lines: readonly string[];
  /** For a person rather than a pipe: these go to standard error. */
  readonly notes?: readonly string[];
  readonly exitCode?: number;
  /** For a server: called once the user interrupts. */
  stop?(): Promise<void>;
}

export interface Verb {
  readonly summary: string;
  /** `<required>` or `[optional]`. */
  readonly operands?: readonly string[];
  readonly options?: Readonly<Record<string, Option>>;
  /** Needs write access to the store. */
  readonly writes?: boolean;
  run(call: Call): Promise<Report>;
}

export const EXIT = { refused: 1, usage: 2, notFound: 3, store: 4 } as const;
