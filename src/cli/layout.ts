import stringWidth from 'string-width';
import { printable } from '../operator/text.js';

/** Aligned by the width that a terminal gives each character. Numbers go to the right. */
export function table(rows: readonly (readonly (string | number)[])[]): string[] {
  const widths: number[] = [];
  const isNumeric: boolean[] = [];
  const measured = rows.map((row) =>
    row.map((cell, column) => {
      const text = printable(String(cell));
      const width = stringWidth(text);
      widths[column] = Math.max(widths[column] ?? 0, width);
      isNumeric[column] ||= typeof cell === 'number';
      return { text, width };
    }),
  );
  return measured.map((row) =>
    row
      .map(({ text, width }, column) => {
        const padding = ' '.repeat((widths[column] as number) - width);
        return isNumeric[column] ? padding + text : text + padding;
      })
      .join('  ')
      .trimEnd(),
  );
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** In UTC, to the second. */
export function time(date: Date): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}
