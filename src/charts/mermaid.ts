import { escapeControls } from '../contract/text.js';
import type { Arrow, Box, Diagram } from './diagram.js';
import { HUES, TONES } from './tones.js';

const BRACKETS = { plain: ['(', ')'], end: ['([', '])'], summary: ['[[', ']]'] } as const;
const LINES = { main: '-->', aside: '-.->', failure: '-.->', spacer: '~~~' } as const;

/**
 * All of ASCII but letters, digits, commas, and a dash or underscore inside a word, since a label may be read
 * as Markdown or HTML. Mermaid also finds `direction LR` inside quotes.
 */
const SYNTAX =
  /[^\w ,\-\u{80}-\u{10ffff}]|[\u2028\u2029]|(?<![\p{L}\p{N}])[-_]|[-_](?![\p{L}\p{N}])|(?<=direction)\s|^\s/gu;

/** Inside formulas, icons, line breaks and Mermaid's own placeholders, which it finds even when they are escaped. */
const SPLIT_HERE = /(?<=\$)(?=\$)|(?<=:)(?=fa-)|(?<=\\)(?=n)|(?<=ﬂ)(?=°)|(?<=¶)(?=ß)/;
const ZERO_WIDTH_SPACE = '#8203;';

export function diagramToMermaid({ boxes, arrows }: Diagram): string {
  const statements = [...boxes.map(node), ...arrows.map(link), ...boxes.flatMap(style)];
  return `flowchart TD\n${statements.map((statement) => `  ${statement}\n`).join('')}`;
}

function node({ key, lines, shape }: Box): string {
  const [open, close] = BRACKETS[shape];
  return `${key}${open}"${lines.map(asText).join('<br>')}"${close}`;
}

function link({ from, to, line, label }: Arrow): string {
  return `${from} ${LINES[line]}${label === undefined ? '' : `|"${asText(label)}"|`} ${to}`;
}

function style({ key, tone, isCurrent }: Box): string[] {
  if (tone === undefined) return [];
  const [fill, stroke] = HUES[TONES[tone].hue];
  return [`style ${key} fill:${fill},stroke:${stroke},color:#1b2230${isCurrent ? ',stroke-width:3px' : ''}`];
}

function asText(text: string): string {
  return escapeControls(text.toWellFormed())
    .split(SPLIT_HERE)
    .map((part) => part.replace(SYNTAX, (char) => `#${char.codePointAt(0)};`))
    .join(ZERO_WIDTH_SPACE);
}
