import { openConnection } from '../connect/connection.js';
import type { Connection } from '../contract/api.js';
import { quote } from '../contract/text.js';
import { mistake } from '../operator/mistake.js';
import { printable } from '../operator/text.js';
import type { Parsed } from './arguments.js';
import { asText } from './layout.js';
import { Progress } from './progress.js';
import type { Call, Terminal, Verb } from './verb.js';

export class VerbCall implements Call {
  readonly store: string;
  readonly operands: readonly string[];
  #progress: Progress;
  #connection: Connection | undefined;
  #wasQueued = false;
  #isRead = true;

  constructor(
    private readonly verb: Verb,
    private readonly parsed: Parsed,
    private readonly terminal: Terminal,
  ) {
    this.operands = parsed.operands;
    this.store = this.text('store') ?? terminal.env.WAITSTATE_STORE ?? '';
    if (this.store === '') throw mistake("Give the store's directory with --store, or in WAITSTATE_STORE.");
    this.#progress = new Progress(terminal.stderr);
  }

  get stdin(): Terminal['stdin'] {
    return this.terminal.stdin;
  }

  text(option: string): string | undefined {
    return this.parsed.values[option] as string | undefined;
  }

  texts(option: string): readonly string[] {
    return (this.parsed.values[option] as string[] | undefined) ?? [];
  }

  number(option: string): number | undefined {
    const text = this.text(option);
    if (text === undefined) return undefined;
    if (/^-?\d+(\.\d+)?$/.test(text)) return Number(text);
    throw mistake(`--${option} must be a number, but got ${quote(text)}.`);
  }

  has(option: string): boolean {
    return this.parsed.values[option] !== undefined;
  }

  async connect(): Promise<Connection> {
    const onQueued = (): void => {
      this.#wasQueued = true;
    };
    this.#connection ??= await openConnection(this.store, { readOnly: !this.verb.writes, onQueued });
    return this.#connection;
  }

  wasQueued(): boolean {
    return this.#wasQueued;
  }

  print(lines: readonly string[]): Promise<boolean> {
    return new Promise((resolve) => {
      const hasRoom = this.terminal.stdout.write(asText(lines), (error) => {
        if (error) this.#isRead = false;
        resolve(this.#isRead);
      });
      // A file always has room, but each write's callback holds its lines until the next tick.
      if (hasRoom !== false) process.nextTick(() => resolve(this.#isRead));
    });
  }

  async confirm(question: string): Promise<boolean> {
    const { stdin, stderr } = this.terminal;
    this.#progress.end();
    stderr.write(`${printable(question)} [y/N] `);
    let answer = '';
    for await (const chunk of stdin) {
      answer += Buffer.from(chunk).toString();
      if (answer.includes('\n')) break;
    }
    // Only a terminal echoes the end of the line.
    if (!stderr.isTTY || !answer.includes('\n')) stderr.write('\n');
    this.#progress = new Progress(stderr);
    return /^\s*y(es)?[ \r]*(\n|$)/i.test(answer);
  }

  progress(text: string): void {
    this.#progress.show(text);
  }

  async end(): Promise<void> {
    this.#progress.end();
    await this.#connection?.close();
  }
}
