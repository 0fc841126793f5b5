import stringWidth from 'string-width';
import { printable } from '../operator/text.js';

type Rows = readonly (readonly (string | number)[])[];

/** Aligned by the width that a terminal gives each character. Numbers go to the right. */
export class Columns {
  readonly #widths: number[] = [];
  readonly #isNumeric: boolean[] = [];

  fit(rows: Rows): this {
    for (const row of rows)
      for (const [column, cell] of row.entries()) {
        this.#widths[column] = Math.max(this.#widths[column] ?? 0, stringWidth(printable(String(cell))));
        this.#isNumeric[column] ||= typeof cell === 'number';
      }
    return this;
  }

  lines(rows: Rows): string[] {
    return rows.map((row) =>
      row
        .map((cell, column) => {
          const text = printable(String(cell));
          const padding = ' '.repeat(Math.max(0, (this.#widths[column] ?? 0) - stringWidth(text)));
          return this.#isNumeric[column] ? padding + text : text + padding;
        })
        .join('  ')
        .trimEnd(),
    );
  }
}

export function table(rows: Rows): string[] {
  return new Columns().fit(rows).lines(rows);
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** In UTC, to the second. */
export function time(date: Date): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}

export function asText(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join('');
}
