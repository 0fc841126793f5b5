import { type ComponentChildren, h, type VNode } from 'preact';
import { useEffect, useId, useRef } from 'preact/hooks';
import type { Tone } from '../../charts/diagram.js';
import type { Shape } from '../../charts/drawing.js';
import { TONES } from '../../charts/tones.js';
import { tagLineOf } from '../tag-lines.js';
import type { Count } from '../wire.js';
import { queryOf } from './address.js';

export const count = (value: number): string => value.toLocaleString('en');

export function counted({ count: total, isPartial }: Count, noun: string): string {
  return `${isPartial ? 'at least ' : ''}${count(total)} ${noun}${total === 1 ? '' : 's'}`;
}

export function Badge({ tone }: { tone: Tone }): VNode {
  const { hue, symbol, label } = TONES[tone];
  return (
    <span class={`badge ${hue}`}>
      <i aria-hidden="true">{symbol}</i>
      {label}
    </span>
  );
}

export function RunLink({ id }: { id: string }): VNode {
  return (
    <a class="id" dir="auto" href={queryOf({ run: id })}>
      {id}
    </a>
  );
}

const RELATIVE = new Intl.RelativeTimeFormat('en', { style: 'narrow' });
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1_000],
] as const;

export function Time({ at }: { at: number }): VNode {
  const offset = at - Date.now();
  const unit = UNITS.find(([, size]) => Math.abs(offset) >= size);
  const date = new Date(at);
  return (
    <time dateTime={date.toJSON()} title={`${date.toLocaleString()}\n${date.toJSON()}`}>
      {unit ? RELATIVE.format(Math.trunc(offset / unit[1]), unit[0]) : 'now'}
    </time>
  );
}

interface CardProps {
  title: string;
  aside?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

export function Card({ title, aside, class: kind = '', children }: CardProps): VNode {
  const id = useId();
  return (
    <section class={`card ${kind}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <span class="muted">{aside}</span>
      </header>
      {children}
    </section>
  );
}

/** Takes the focus when its page opens, so that the keyboard and a screen reader start there. */
export function Heading({ text, class: kind }: { text: string; class?: string }): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    // Going back has given it to the link that was followed, or is about to.
    if (!history.state?.href) heading.current?.focus({ preventScroll: true });
  }, []);
  useEffect(() => {
    document.title = `${text} · Waitstate`;
  }, [text]);
  return (
    <h1 ref={heading} class={kind} tabIndex={-1}>
      {text}
    </h1>
  );
}

function element(shape: Shape | string): ComponentChildren {
  if (typeof shape === 'string') return shape;
  const [tag, attributes, ...children] = shape;
  return h(tag, { ...attributes, key: attributes.href }, children.map(element));
}

/** Scrolls to the lit box when `focus` changes, and otherwise leaves the scrolling to the reader. */
export function Drawing({ shape, focus }: { shape: Shape; focus?: string }): VNode {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const lit = frame.current?.querySelector('[aria-current]')?.getBoundingClientRect();
    const view = frame.current?.getBoundingClientRect();
    if (!lit || !view) return;
    const below = lit.bottom > view.bottom || lit.top < view.top;
    const left = lit.x + lit.width / 2 - (view.x + view.width / 2);
    frame.current?.scrollBy(left, below ? lit.y + lit.height / 2 - (view.y + view.height / 2) : 0);
  }, [focus]);
  // It shrinks to fit only as far as it stays readable.
  const style = { '--least': `${Number(shape[1].width) * 0.8}px` };
  return (
    <div class="drawing" ref={frame} style={style}>
      {element(shape)}
    </div>
  );
}

export function Problem({ text }: { text: string | undefined }): VNode | null {
  return text ? (
    <p role="alert" class="problem red">
      {text}
    </p>
  ) : null;
}

export function Tags({ of }: { of: Readonly<Record<string, string>> }): VNode {
  return (
    <span class="tags">
      {Object.entries(of).map(([key, value]) => (
        <a key={key} class="chip" dir="auto" href={queryOf({ tags: tagLineOf(key, value) })}>
          {key}={value}
        </a>
      ))}
    </span>
  );
}

/** The runs that a bulk action skips, and why. */
export function Refusals({ lines = [] }: { lines: string[] | undefined }): VNode | null {
  if (lines.length === 0) return null;
  return (
    <ul class="refusals">
      {lines.map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
}
