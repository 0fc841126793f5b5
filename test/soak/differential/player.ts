import { type Action, type Scenario, SIGNALS } from './scenario.js';
import { workflowsOf } from './workflows.js';

const FINISHED = ['completed', 'failed', 'cancelled'];
/** Of a child, or of a gate. */
const RANDOM_ID = /\b(?:[\da-f]{32}(?:-\d+)?|[\da-f]{16})\b/g;
/** Stacks name files, and the changelog lists the rest as new. */
const IGNORED = ['stack', 'unconsumedSignals'];
const NEW_SENTENCES = [
  /(?:(?<= failed)\.)? It holds signals that [^.]*\./g,
  /Only a finished run can be rerun: cancel it first, or fork it\.|To rerun an unfinished run, [^.]*\. Or fork it\./g,
];

const among = <Choice>(choices: readonly Choice[], share: number): Choice =>
  choices[Math.floor(share * choices.length)];

const settled = (call: Promise<unknown>) =>
  call.then(
    (value) => ({ value }),
    (error) => ({ error: { ...error, message: error.message } }),
  );

/** Plays a scenario on one release, and tells all that its user can see, with labels in place of random ids. */
export class Player {
  readonly #labels = new Map<string, string>();
  readonly #counts = new Map<string, number>();
  readonly #handlers = new Map<string, object[]>();
  #engine;
  #runs = [];

  constructor(private readonly scenario: Scenario) {}

  async open({ workflow, createTestEngine }): Promise<void> {
    const workflows = workflowsOf(this.scenario, workflow, (what, { id, attempt, idempotencyKey }) => {
      const calls = this.#handlers.get(id) ?? [];
      const nth = this.#count(idempotencyKey);
      this.#handlers.set(id, [...calls, { what, attempt, nth }]);
      return nth;
    });
    const now = new Date('2030-01-01');
    this.#engine = await createTestEngine({ ...this.scenario.options, workflows, now, idleTimeout: '30s' });
  }

  close(): Promise<void> {
    return this.#engine?.close();
  }

  async play(action: Action) {
    const engine = this.#engine;
    const [call, ...args] = this.#callFor(action);
    const outcome = await settled(engine[call](...args));
    // So that no two actions come at one time.
    await engine.advance(1);
    const { runs } = await engine.list({ limit: 1000 });
    for (const { id, parentId } of runs.toReversed()) {
      const parent = this.#labels.get(parentId);
      if (!this.#labels.has(id)) this.#labels.set(id, parent ? `${parent}/${this.#count(parent)}` : id);
    }
    this.#runs = await Promise.all(runs.map((summary) => this.#viewOf(summary)));
    const views = Object.fromEntries(this.#runs.map((view) => [view.status.id, view]));
    return this.#labelled({ call: [call, ...args], outcome, runs: views, order: runs.map(({ id }) => id) });
  }

  async #viewOf(summary) {
    const engine = this.#engine;
    const { id } = summary;
    const status = await engine.status(id);
    const gates = [status, ...(status.waits ?? [])].flatMap(({ gateId }) => gateId ?? []);
    for (const gateId of gates)
      if (!this.#labels.has(gateId)) this.#labels.set(gateId, `gate ${this.#count(`gates of ${id}`)}`);
    const { steps } = this.#flowOf(summary);
    const hasGate = ({ groups = [] }) =>
      groups.some(({ calls }) => calls.some(({ kind }) => kind === 'gate'));
    // A script's gates now give `waiting` events of their own. And a wait that ends at once may not park its script.
    const mayDiffer = ({ type, step, at }, index, events) => {
      const script = steps.find(({ name, kind }) => name === step && kind === 'script');
      return type === 'waiting' && script && (hasGate(script) || +events[index + 1]?.at === +at);
    };
    return {
      status,
      summary,
      result: FINISHED.includes(status.status) ? await settled(engine.result(id)) : undefined,
      timeline: (await engine.timeline(id)).filter((...event) => !mayDiffer(...event)),
      history: await engine.history(id),
      explanation: await engine.explain(id),
      handlers: this.#handlers.get(id),
    };
  }

  #callFor({ type, id, flow, peers, ms, choices: [which, what], isWide }: Action): [string, ...unknown[]] {
    if (type === 'dispatch') return [type, flow, { peers, lag: 0 }, { id }];
    if (type === 'advance') return [type, ms];
    if (type === 'restart') return ['crash'];
    const label = ({ status }) => this.#labels.get(status.id) as string;
    const runs = this.#runs.toSorted((a, b) => (label(a) < label(b) ? -1 : 1));
    // Mostly a run that the call fits, and now and then one that may refuse it.
    const fitting = runs.filter(({ status }) => fits(type, status));
    const { status, history } = among(fitting.length > 0 && ms % 8 > 0 ? fitting : runs, which);
    const from = among(history, what)?.step;
    switch (type) {
      case 'signal':
        return [type, status.id, among(SIGNALS, what), { ms }];
      case 'answer': {
        const { waitType, gateId } = among(gatesOf(status), what) ?? {};
        const call = waitType === 'input' ? 'submitInput' : isWide ? 'reject' : 'approve';
        return [call, status.id, { ms }, { gateId }];
      }
      case 'cancel':
        return [type, status.id, { descendants: isWide }];
      case 'retry':
        return [type, status.id, { dependencies: isWide, dependents: what < 0.3 }];
      case 'rerun':
        return [type, status.id, { from, dependents: isWide }];
      case 'fork':
        return [type, status.id, { from, id: `fork${ms}` }];
      default:
        return [type, status.id];
    }
  }

  #flowOf({ workflow }) {
    return this.scenario.flows.find(({ name }) => name === workflow);
  }

  #count(key: string): number {
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    return this.#counts.get(key) as number;
  }

  #labelled(value: unknown) {
    const text = JSON.stringify(value, (key, field) => (IGNORED.includes(key) ? undefined : field));
    const kept = NEW_SENTENCES.reduce((rest, sentence) => rest.replaceAll(sentence, ''), text);
    return JSON.parse(kept.replaceAll(RANDOM_ID, (id) => this.#labels.get(id) ?? 'unseen'));
  }
}

const gatesOf = (status) => (status.waits ?? [status]).filter(({ gateId }) => gateId !== undefined);

function fits(type: Action['type'], run): boolean {
  if (type === 'answer') return gatesOf(run).length > 0;
  if (type === 'signal') return (run.waits ?? [run]).some(({ waitType }) => waitType === 'signal');
  if (type === 'retry' || type === 'compensate') return run.status === 'failed';
  if (type === 'resume') return run.status === 'paused';
  return type === 'fork' || FINISHED.includes(run.status) === (type === 'rerun');
}
