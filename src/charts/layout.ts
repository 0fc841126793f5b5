import { Graph, layout } from '@dagrejs/dagre';
import stringWidth from 'string-width';
import { escapeControls } from '../contract/text.js';
import type { Arrow, Box, Diagram } from './diagram.js';
import { shortened } from './shorten.js';

export interface Point {
  readonly x: number;
  readonly y: number;
}

/** `x` and `y` are its centre. */
interface Area extends Point {
  readonly width: number;
  readonly height: number;
}

export interface Layout {
  readonly frame: Readonly<Record<'left' | 'top' | 'width' | 'height', number>>;
  /** `shown` are the lines as they fit the box. */
  readonly boxes: readonly (Box & Area & { readonly shown: readonly string[] })[];
  readonly arrows: readonly (Arrow & Area & { readonly points: readonly Point[] })[];
}

export const LINE_HEIGHT = 17;
const MARGIN = 12;
// The text is monospaced, so that its width is known without a browser.
const TITLE_COLUMN = 7.9;
const DETAIL_COLUMN = 6.7;
const MAX_COLUMNS = 28;
const MAX_TREE_TITLE_COLUMNS = 18;
/** From left to right. */
const ORDER: readonly Arrow['line'][] = ['main', 'spacer', 'failure', 'aside'];

export function layOut({ form, boxes, arrows }: Diagram): Layout {
  const graph = new Graph({ multigraph: true });
  const align = form === 'line' ? 'UL' : undefined;
  const titleColumns = form === 'line' ? MAX_COLUMNS : MAX_TREE_TITLE_COLUMNS;
  graph.setGraph({ align, nodesep: 18, edgesep: 14, ranksep: 34 });
  const titles = shortened(
    boxes.map(({ lines }) => printable(lines[0] ?? '')),
    titleColumns,
  );
  const details = shortened(
    boxes.flatMap(({ lines }) => lines.slice(1).map(printable)),
    MAX_COLUMNS,
  );
  const sized = boxes.map((box) => {
    const shown = box.lines.map((line, row) => (row === 0 ? titles : details).get(printable(line)) ?? '');
    const widths = shown.map((line, row) => stringWidth(line) * (row === 0 ? TITLE_COLUMN : DETAIL_COLUMN));
    const width = Math.max(box.shape === 'plain' ? 132 : 0, Math.ceil(Math.max(...widths)) + 26);
    return { ...box, shown, width, height: shown.length * LINE_HEIGHT + 14, x: 0, y: 0 };
  });
  const routed = arrows
    .toSorted((a, b) => ORDER.indexOf(a.line) - ORDER.indexOf(b.line))
    .map((arrow) => ({
      ...arrow,
      width: arrow.label ? arrow.label.length * DETAIL_COLUMN + 8 : 0,
      height: arrow.label ? LINE_HEIGHT : 0,
      weight: arrow.line === 'main' ? 10 : 1,
      labelpos: 'c',
      points: [] as Point[],
      x: 0,
      y: 0,
    }));
  // The library writes positions into these objects.
  for (const box of sized) graph.setNode(box.key, box);
  for (const [index, arrow] of routed.entries()) graph.setEdge(arrow.from, arrow.to, arrow, String(index));
  // Left in the order given, the main path is a straight column.
  layout(graph, { disableOptimalOrderHeuristic: form === 'line' });
  for (const arrow of routed)
    if (arrow.from === arrow.to) Object.assign(arrow, loopBeside(graph.node(arrow.from), arrow));
  return { frame: frameAround(sized, routed), boxes: sized, arrows: routed };
}

/** The size that the library reports leaves out arrows that pass outside every box. */
function frameAround(boxes: readonly Area[], arrows: Layout['arrows']): Layout['frame'] {
  const corners = [...boxes, ...arrows.filter(({ label }) => label)].flatMap(({ x, y, width, height }) => [
    { x: x - width / 2, y: y - height / 2 },
    { x: x + width / 2, y: y + height / 2 },
  ]);
  const all = [...corners, ...arrows.flatMap(({ points }) => points)];
  const span = (axis: keyof Point): [start: number, length: number] => {
    const values = all.map((point) => point[axis]).sort((a, b) => a - b);
    const start = Math.floor(values[0] as number) - MARGIN;
    return [start, Math.ceil(values.at(-1) as number) + MARGIN - start];
  };
  const [[left, width], [top, height]] = [span('x'), span('y')];
  return { left, top, width, height };
}

/** The library leaves room for an arrow from a box to itself, but does not close its route. */
function loopBeside(box: Area, label: Area): Point & { points: Point[] } {
  const side = box.x + box.width / 2;
  const x = side + 12 + label.width / 2;
  const [top, bottom] = [box.y - 16, box.y + 16];
  const corners = [
    [side, top],
    [x, top],
    [x, bottom],
    [side, bottom],
  ] as const;
  return { x, y: box.y, points: corners.map(([x, y]) => ({ x, y })) };
}

/** Without the characters that XML does not allow. */
export function printable(text: string): string {
  return escapeControls(text.toWellFormed()).replace(/[\ufffe\uffff]/g, '\ufffd');
}
