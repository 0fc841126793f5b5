import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

// Each gives the value and its field. An empty text is undefined.

export function useText(
  label: string,
  { initial = '', rows = 0, hint = '' } = {},
): [string | undefined, VNode] {
  const [text, setText] = useState(initial);
  const shared = {
    value: text,
    placeholder: hint,
    spellcheck: false,
    onInput: (event: Event) => setText((event.currentTarget as HTMLInputElement).value),
  };
  const field = (
    // biome-ignore lint/a11y/noLabelWithoutControl: it holds one of the two
    <label>
      {label}
      {rows > 0 ? <textarea rows={rows} {...shared} /> : <input autocomplete="off" {...shared} />}
    </label>
  );
  return [text.trim() || undefined, field];
}

export function useCheck(label: string, initial = false): [boolean, VNode] {
  const [isOn, setOn] = useState(initial);
  const field = (
    <label class="check">
      <input type="checkbox" checked={isOn} onChange={({ currentTarget }) => setOn(currentTarget.checked)} />
      {label}
    </label>
  );
  return [isOn, field];
}
