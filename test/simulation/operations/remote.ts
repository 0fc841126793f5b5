import { CommandClient } from '../../../src/client/command-client.js';
import { asDispatch, readEntries } from '../../../src/client/entries.js';
import { readFork, readRerun } from '../../../src/client/rerun.js';
import type { Command } from '../../../src/rules/commands.js';
import { NO_LIMITS } from '../../../src/state/measure.js';
import { Inbox, requestKey } from '../../../src/store/inbox.js';
import { Rows } from '../../../src/store/rows.js';
import type { Surroundings } from '../surroundings.js';

const noId = (): never => {
  throw new Error('A scenario chooses its own ids.');
};

/** Another process, which sends its calls through the inbox and outlives every engine. */
export class Remote extends CommandClient {
  protected readonly dataLimits = NO_LIMITS;
  readonly #sent = new Map<string, { resolve(result: unknown): void; reject(refusal: unknown): void }>();
  #place = 0;

  constructor(
    private readonly world: Surroundings,
    private readonly ring: () => void,
  ) {
    super();
  }

  dispatchMany(given: unknown): Promise<unknown> {
    const read = asDispatch((...call) => this.readDispatch(...call, noId));
    return this.submit({ type: 'dispatchMany', entries: [...readEntries(given, read)] });
  }

  rerun(id: string, options: unknown): Promise<unknown> {
    return this.submit(readRerun(id, options, NO_LIMITS));
  }

  fork(id: string, options: unknown): Promise<unknown> {
    return this.submit(readFork(id, options, NO_LIMITS, noId));
  }

  /** Call after each commit. */
  collect(): void {
    for (const [key, { resolve, reject }] of this.#sent)
      this.#write((inbox) => {
        if (inbox.has(key)) return;
        const reply = inbox.replyTo(key);
        this.#sent.delete(key);
        if (reply) inbox.deleteReply(key);
        if (reply?.refusal) reject(reply.refusal);
        else resolve(reply?.result);
      });
  }

  protected checkOpen(): void {}

  protected submit(command: Command): Promise<unknown> {
    const key = requestKey(++this.#place, 'remote');
    this.#write((inbox) => inbox.put(key, command, this.world.clock.now));
    this.ring();
    return new Promise((resolve, reject) => this.#sent.set(key, { resolve, reject }));
  }

  #write(change: (inbox: Inbox) => void): void {
    const rows = new Rows(this.world.disk.open());
    change(new Inbox(rows));
    void rows.commit();
  }
}
