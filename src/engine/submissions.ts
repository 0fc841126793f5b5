import type { Command, SignalCommand } from '../rules/commands.js';
import type { Work } from '../rules/work.js';
import type { Calls } from './calls.js';
import { Postponed } from './commands/checked.js';
import { execute } from './commands/index.js';
import type { Host } from './host.js';

/**
 * Sees the engine's own commands through their schemas, keeping each run's signals in the order of the calls.
 * Nothing else is held back: an answer must stay with the gate that it found, and a cancel must not wait.
 */
export class Submissions {
  /** By run id: the end of the latest signal that could not be applied at once. */
  readonly #lastSignals = new Map<string, Promise<void>>();

  constructor(
    private readonly host: Host,
    private readonly calls: Calls,
  ) {}

  async submit(command: Command): Promise<string | undefined> {
    let release: (() => void) | undefined;
    const { host, calls } = this;
    const begin = (): Work<string | Postponed | undefined> =>
      command.type === 'signal'
        ? this.#signal(command, (end) => {
            release = end;
          })
        : execute(host, command);
    try {
      let outcome = await calls.runLong(begin);
      while (outcome instanceof Postponed) {
        const next = await outcome.command;
        calls.checkOpen();
        outcome = await calls.runLong(() => execute(host, next));
      }
      return outcome;
    } finally {
      release?.();
    }
  }

  *#signal(
    command: SignalCommand,
    onHeld: (release: () => void) => void,
  ): Work<string | Postponed | undefined> {
    const { id } = command;
    const ahead = this.#lastSignals.get(id);
    const outcome = ahead ? new Postponed(ahead.then(() => command)) : yield* execute(this.host, command);
    if (!(outcome instanceof Postponed)) return outcome;
    const ended = new Promise<void>((resolve) =>
      onHeld(() => {
        if (this.#lastSignals.get(id) === ended) this.#lastSignals.delete(id);
        resolve();
      }),
    );
    this.#lastSignals.set(id, ended);
    return outcome;
  }
}
