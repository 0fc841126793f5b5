import type { RunStatus } from '../contract/statuses.js';
import type { Tone } from './diagram.js';

/** Fill and stroke on a light background. The dashboard has the same names in its style sheet. */
export const HUES = {
  blue: ['#e7f0ff', '#1d5fd1'],
  violet: ['#f1ebff', '#6d3fd4'],
  amber: ['#fff4d6', '#935c00'],
  teal: ['#ddf6f4', '#0b7069'],
  green: ['#e2f6e8', '#17753a'],
  red: ['#ffe9e7', '#c22a22'],
  grey: ['#eef0f3', '#586273'],
} as const;

interface Look {
  readonly label: string;
  /** So that colour is never the only difference. */
  readonly symbol: string;
  readonly hue: keyof typeof HUES;
}

export const TONES: Readonly<Record<Tone, Look>> = {
  running: { label: 'running', symbol: '▸', hue: 'blue' },
  waiting_for_workflows: { label: 'waiting for runs', symbol: '◇', hue: 'violet' },
  waiting_for_signal: { label: 'waiting for a signal', symbol: '◆', hue: 'amber' },
  gate: { label: 'waiting for an answer', symbol: '◈', hue: 'amber' },
  sleeping: { label: 'sleeping', symbol: '◔', hue: 'teal' },
  paused: { label: 'paused', symbol: 'II', hue: 'amber' },
  compensating: { label: 'compensating', symbol: '↺', hue: 'blue' },
  blocked: { label: 'blocked', symbol: '■', hue: 'red' },
  completed: { label: 'completed', symbol: '✓', hue: 'green' },
  failed: { label: 'failed', symbol: '✕', hue: 'red' },
  cancelled: { label: 'cancelled', symbol: '⊘', hue: 'grey' },
  missing: { label: 'missing', symbol: '?', hue: 'grey' },
};

export function toneText(tone: Tone): string {
  return `${TONES[tone].symbol} ${TONES[tone].label}`;
}

export function toneOf({
  status,
  kind,
  scriptGates,
}: {
  status: RunStatus;
  kind: unknown;
  scriptGates?: number;
}): Tone {
  return status === 'waiting_for_signal' && (kind === 'gate' || scriptGates) ? 'gate' : status;
}
