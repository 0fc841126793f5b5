import type { VNode } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import type { OpenGate, Payload, RunView } from '../wire.js';
import { Card, Problem } from './parts.js';
import { act } from './sending.js';
import { Entries, LongText } from './value.js';

const ANSWERS = { approve: 'Approve', reject: 'Reject', submitInput: 'Submit input' };
/** The form fills in the next awaited name by itself, so a second Enter this soon would meet that wait. */
const SIGNAL_PAUSE_MS = 500;

function problemWith(json: string): string | undefined {
  try {
    return void JSON.parse(json);
  } catch (error) {
    return `This is not JSON: ${(error as Error).message}`;
  }
}

/** An object or a list with a typo in it is still meant as JSON, but not one that a sentence goes on from. */
const looksLikeJson = (text: string): boolean =>
  (/^(\{|\[\s*["{[\d])/.test(text) && !/[\]}]\s+\p{L}[^\]}"]*$/u.test(text)) ||
  problemWith(text) === undefined;

/** `read` gives undefined, and shows why, if what is sent as JSON is not. */
function useData(
  label: string,
  guess: (text: string) => boolean,
): { field: VNode; text: string; read(): Payload | undefined; clear(): void } {
  const area = useRef<HTMLTextAreaElement>(null);
  const [typed, setTyped] = useState('');
  const [chosen, choose] = useState<string>();
  const [problem, setProblem] = useState<string>();
  const formatOf = (text: string): string => chosen ?? (guess(text) ? 'JSON' : 'text');
  const read = (): Payload | undefined => {
    const text = area.current?.value.trim();
    if (!text || formatOf(text) === 'text') return { data: text || undefined };
    const found = problemWith(text);
    setProblem(found);
    if (found) area.current?.focus();
    return found ? undefined : { json: text };
  };
  const type = (text: string): void => {
    setTyped(text);
    setProblem(undefined);
  };
  const field = (
    <>
      <div class="data">
        <label>
          {label}
          <textarea
            ref={area}
            rows={2}
            dir="auto"
            value={typed}
            spellcheck={false}
            aria-invalid={problem !== undefined}
            onInput={({ currentTarget }) => type(currentTarget.value)}
          />
        </label>
        <label>
          Send as
          <select
            value={formatOf(typed.trim())}
            onChange={({ currentTarget }) => choose(currentTarget.value)}
          >
            <option>text</option>
            <option>JSON</option>
          </select>
        </label>
      </div>
      <Problem text={problem} />
    </>
  );
  return { field, text: typed, read, clear: () => type('') };
}

/** One open gate at a time: the oldest, unless another is chosen. */
export function Gates({ run }: { run: RunView }): VNode | null {
  const gates = run.gate ? [run.gate, ...run.laterGates] : [];
  const [chosen, choose] = useState<string>();
  const gate = gates.find(({ gateId }) => gateId === chosen) ?? run.gate;
  if (!gate) return null;
  const picker = (
    <select
      aria-label="Open gate"
      value={gate.gateId}
      onChange={({ currentTarget }) => choose(currentTarget.value)}
    >
      {gates.map(({ gateId, name }, index) => (
        <option key={gateId} value={gateId}>
          {name} ({index + 1} of {gates.length})
        </option>
      ))}
    </select>
  );
  return (
    <Card
      title={`Waiting for your ${gate.kind}`}
      aside={gates.length > 1 ? picker : gate.name}
      class="asking amber"
    >
      {/* Keyed, so that what was typed or focused for one gate never answers the next. */}
      <GateForm key={gate.gateId} run={run} gate={gate} />
    </Card>
  );
}

function GateForm({ run: { id, pending }, gate }: { run: RunView; gate: OpenGate }): VNode {
  const { kind, gateId, prompt } = gate;
  const { field, read } = useData(
    kind === 'input' ? 'Your input' : 'A reason or data, if any',
    looksLikeJson,
  );
  const source = { id, of: 'prompt', gateId };
  const earlier = pending.find((command) => command.type in ANSWERS && (command.gateId ?? gateId) === gateId);
  const answer = (type: keyof typeof ANSWERS): void => {
    const given = read();
    if (given) void act({ type, id, gateId, ...given });
  };
  return (
    <>
      {prompt && (
        <div class="prompt">
          {prompt.children ? (
            <Entries of={prompt} source={source} />
          ) : (
            <LongText start={prompt.text} isCut={prompt.isCut} source={source} name="the prompt" />
          )}
        </div>
      )}
      {earlier && (
        <p class="problem amber">
          An answer ({earlier.type}) is saved already. A second one counts only if the engine refuses the
          first.
        </p>
      )}
      {field}
      <div class="buttons">
        {gate.answers.map((type) => (
          <button
            key={type}
            type="button"
            class={type === 'reject' ? 'danger' : 'primary'}
            onClick={() => answer(type)}
          >
            {ANSWERS[type]}
          </button>
        ))}
        {kind === 'approval' && (
          <span class="muted">
            Rejecting fails the run{gate.isInScript && ', unless its script catches that'}.
          </span>
        )}
      </div>
    </>
  );
}

export function SignalForm({ run: { id, awaitedSignals } }: { run: RunView }): VNode {
  const { field, text, read, clear } = useData('Data, if any', () => true);
  const card = useRef<HTMLDetailsElement>(null);
  const name = useRef<HTMLInputElement>(null);
  const quietUntil = useRef(0);
  const names = useId();
  const [first] = awaitedSignals;
  useEffect(() => {
    if (first === undefined || !card.current || !name.current) return;
    card.current.open = true;
    // A default gives way to a name that was typed, and is left alone while there is data for it.
    if (!text) name.current.defaultValue = first;
  }, [first, text]);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const given = event.timeStamp >= quietUntil.current && read();
    if (!given || !name.current) return;
    quietUntil.current = event.timeStamp + SIGNAL_PAUSE_MS;
    if (await act({ type: 'signal', id, name: name.current.value, ...given })) quietUntil.current = 0;
    else {
      name.current?.form?.reset();
      clear();
    }
  };
  return (
    <details ref={card} class={first === undefined ? 'card foldable' : 'card foldable asking amber'}>
      <summary>Send a signal</summary>
      <form onSubmit={submit}>
        <label>
          Signal name
          <input ref={name} list={names} required autocomplete="off" />
        </label>
        <datalist id={names}>
          {awaitedSignals.map((signal) => (
            <option key={signal} value={signal} />
          ))}
        </datalist>
        {field}
        <button type="submit" class="primary">
          Send signal
        </button>
      </form>
    </details>
  );
}
