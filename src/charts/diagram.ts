import type { RunStatus } from '../contract/statuses.js';

/** What a box says about a run. It sets the colour and the symbol. A `gate` has the status of a signal. */
export type Tone = RunStatus | 'gate' | 'missing';

export interface Box {
  /** Letters and digits only, never the user's text. */
  readonly key: string;
  /** The title, then any details. */
  readonly lines: readonly string[];
  /** An `end` is a pill, and a `summary` stands for many things and has a dashed border. */
  readonly shape: 'plain' | 'end' | 'summary';
  readonly tone?: Tone;
  readonly isCurrent?: boolean;
  readonly href?: string;
}

export interface Arrow {
  readonly from: string;
  readonly to: string;
  /** A `spacer` is invisible: it only puts one box after another. */
  readonly line: 'main' | 'aside' | 'failure' | 'spacer';
  readonly label?: string;
}

/** What to draw, for Mermaid and SVG alike. */
export interface Diagram {
  readonly title: string;
  /** A `line` has one path that matters most. A `tree` spreads out, so its titles are cut shorter. */
  readonly form: 'line' | 'tree';
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
}
