// The scripts of mail.test.ts, and the oracle that watches them. Neither reads anything of the engine's.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { NonRetryableError, workflow } from 'waitstate';

export interface Letter {
  readonly number: number;
  readonly name: string;
  readonly lane: string;
  readonly isValid: boolean;
  /** How many schemas its data has been through. */
  readonly checks: number;
}

export interface WaitPlan {
  readonly name: string;
  /** Its `match`. */
  readonly lane?: string;
  /** Each deploy moves on to the next. */
  readonly schemas: readonly (keyof typeof SCHEMAS)[];
  readonly onTimeout?: 'fail' | 'continue';
  readonly asLoser: 'aborted' | 'kept';
  readonly hearsOutside?: boolean;
}

export interface PassPlan {
  readonly before: 'nothing' | 'step' | 'slow step' | 'delay' | 'failure' | 'caught failure';
  readonly waits: readonly WaitPlan[];
  readonly join: 'race' | 'all';
  readonly rival: 'nothing' | 'step' | 'slow step' | 'delay';
}

const validate = (value: Letter) =>
  value.isValid ? { value: { ...value, checks: value.checks + 1 } } : { issues: [{ message: 'not valid' }] };
const standard = (check) => ({ '~standard': { version: 1, vendor: 'test', validate: check } });
const SCHEMAS = {
  none: undefined,
  sync: standard(validate),
  async: standard((value) => nextTurn(value).then(validate)),
};

/** The first deploy adds it to every race. */
const ADDED: WaitPlan = { name: 'added', schemas: ['none'], asLoser: 'aborted' };

interface Wait {
  /** The same in every replay. */
  readonly key: string;
  readonly signal: AbortSignal;
  readonly hasSchema: boolean;
  fits(letter: Letter): boolean;
}

/** What one execution of the script has been given, and what it waits for. */
interface View {
  readonly given: number[];
  readonly open: Set<Wait>;
}

export class Oracle {
  readonly sent: Letter[] = [];
  readonly accepted = new Set<number>();
  /** A crash hid their answers, so either sending may be the one that counts. */
  readonly resent = new Set<number>();
  readonly problems: string[] = [];
  latest: View = { given: [], open: new Set() };
  readonly #seen = new Set<string>();
  readonly #overtaken: [earlier: number, later: number][] = [];

  give(view: View, wait: Wait, { number, checks }: Letter): void {
    const isReplayed = this.#seen.has(`${wait.key} ${number}`);
    this.#seen.add(`${wait.key} ${number}`);
    if (view.given.includes(number)) this.problems.push(`signal ${number} was given twice`);
    view.given.push(number);
    if (isReplayed) return;
    if (!wait.fits(this.sent[number])) this.problems.push(`signal ${number} does not fit wait ${wait.key}`);
    if (checks !== Number(wait.hasSchema))
      this.problems.push(`signal ${number} came to wait ${wait.key} through ${checks} schemas`);
    for (const earlier of this.sent.slice(0, number))
      if (wait.fits(earlier) && !view.given.includes(earlier.number))
        this.#overtaken.push([earlier.number, number]);
  }

  /** For a run that has done all it can, when every sender has had an answer. */
  check(given: readonly number[], unconsumed: Record<string, number> = {}, open: Iterable<Wait> = []): void {
    const { accepted, resent, problems } = this;
    const left = this.sent.filter(({ number }) => accepted.has(number) && !given.includes(number));
    for (const number of given)
      if (!accepted.has(number)) problems.push(`signal ${number} was refused, yet given`);
    for (const name of new Set([...this.sent.map((letter) => letter.name), ...Object.keys(unconsumed)])) {
      const surplus = (unconsumed[name] ?? 0) - left.filter((letter) => letter.name === name).length;
      if (surplus !== 0) problems.push(`a signal "${name}" was ${surplus < 0 ? 'lost' : 'doubled'}`);
    }
    for (const wait of open) {
      const letter = wait.signal.aborted ? undefined : left.find(wait.fits);
      if (letter) problems.push(`signal ${letter.number} is held while wait ${wait.key} is open`);
    }
    for (const [earlier, later] of this.#overtaken.splice(0))
      if (accepted.has(earlier) && !resent.has(earlier) && !resent.has(later))
        problems.push(`signal ${later} overtook signal ${earlier}`);
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }
}

/** What the scripts share with the test, across replays. */
export class Outside {
  /** Failing steps of earlier passes than this succeed. */
  mendedBefore = 0;
  lastFailure = -1;
  readonly #controllers = new Map<string, AbortController>();

  signalFor(key: string): AbortSignal {
    if (!this.#controllers.has(key)) this.#controllers.set(key, new AbortController());
    return this.#controllers.get(key).signal;
  }

  abortAll(): void {
    for (const controller of this.#controllers.values()) controller.abort();
  }
}

/** Goes through its passes, or until the signal `end`, and returns the numbers of the signals that it was given. */
export function reader(passes: readonly PassPlan[], deploys: number, oracle: Oracle, outside: Outside) {
  return workflow('reader').script('read', async (_, run) => {
    const view: View = { given: [], open: new Set() };
    oracle.latest = view;
    const kept = new Map<string, Promise<void>>();

    function listen(plan: WaitPlan, pass: number, lost: AbortSignal): Promise<void> {
      const { name, lane, schemas, onTimeout, asLoser, hearsOutside } = plan;
      const filter = `${name}/${lane ?? 'any'}`;
      if (kept.has(filter)) return kept.get(filter);
      const key = `${filter} of pass ${pass}`;
      const schema = SCHEMAS[schemas[deploys % schemas.length]];
      const signals = [asLoser === 'aborted' && lost, hearsOutside && outside.signalFor(key)].filter(Boolean);
      const wait: Wait = {
        key,
        signal: AbortSignal.any(signals),
        hasSchema: schema !== undefined,
        fits: (one) => one.name === name && (lane ?? one.lane) === one.lane && (one.isValid || !schema),
      };
      const options = {
        schema,
        ...(lane && { match: { lane } }),
        ...(signals.length > 0 && { signal: wait.signal }),
        ...(onTimeout && { timeout: '2s', onTimeout }),
      };
      const end = (letter?: Letter) => {
        view.open.delete(wait);
        if (asLoser === 'kept') kept.delete(filter);
        // Nobody looks at the loser of a race.
        if (letter && !(asLoser === 'aborted' && lost.aborted)) oracle.give(view, wait, letter);
      };
      view.open.add(wait);
      const ended = run.waitForSignal(name, options).then(end, (error) => {
        if (error.code !== 'aborted' && error.code !== 'wait_timeout') throw error;
        end();
      });
      if (asLoser === 'kept') kept.set(filter, ended);
      return ended;
    }

    function work(kind: PassPlan['before'], name: string, pass: number): Promise<unknown> {
      if (kind === 'delay') return run.delay(name, '3s');
      const handler = ({ attempt }) => {
        if (kind === 'slow step' && attempt === 1) throw new Error('busy');
        if (!kind.endsWith('failure') || pass < outside.mendedBefore) return;
        outside.lastFailure = pass;
        throw new NonRetryableError('broken');
      };
      return run.step(name, handler, { args: pass, backoff: '1s' });
    }

    async function loop(): Promise<void> {
      let caught: { error: unknown; pass: number } | undefined;
      for (const [pass, { before, waits, join, rival }] of passes.entries()) {
        try {
          if (before !== 'nothing') await work(before, `before ${pass}`, pass);
        } catch (error) {
          if (before !== 'caught failure') throw error;
          caught ??= { error, pass };
        }
        const race = new AbortController();
        const plans = join === 'race' && deploys > 0 ? [...waits, ADDED] : waits;
        const calls: Promise<unknown>[] = plans.map((plan) => listen(plan, pass, race.signal));
        if (rival !== 'nothing') calls.push(work(rival, `rival ${pass}`, pass));
        await (join === 'race' ? Promise.race(calls) : Promise.all(calls));
        race.abort();
        // So a retry has signals to put back.
        if (caught && pass > caught.pass) throw caught.error;
      }
    }

    await Promise.race([run.waitForSignal('end'), loop()]);
    return { given: view.given };
  });
}
