// Controls, line separators, and the marks that reorder the text around them.
const STEERING = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Text that stays on its line, and cannot steer a terminal. The escapes are also those of JSON. */
export function printable(text: string): string {
  return text
    .replaceAll('\n', '\\n')
    .replace(STEERING, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** A line to paste into a POSIX shell, whatever the operands and values hold. `true` gives a switch. */
export function commandLine(
  verb: string,
  operands: readonly string[],
  options: Readonly<Record<string, string | readonly string[] | boolean | undefined>>,
): string {
  const flags = Object.entries(options).flatMap(([name, value]) => {
    if (value === undefined || typeof value === 'boolean') return value ? [`--${name}`] : [];
    return [value].flat().map((one) => `--${name}${one.startsWith('-') ? '=' : ' '}${shellWord(one)}`);
  });
  const words = operands.map(shellWord);
  const looksLikeOption = operands.some((operand) => operand.startsWith('-'));
  return ['waitstate', verb, ...(looksLikeOption ? [...flags, '--', ...words] : [...words, ...flags])].join(
    ' ',
  );
}

function shellWord(text: string): string {
  if (/^[\w./:@+-]+$/.test(text)) return text;
  if (printable(text) === text) return `'${text.replaceAll("'", `'\\''`)}'`;
  // What cannot be printed is spelled as bytes.
  return `$'${Buffer.from(text).toString('hex').replace(/../g, '\\x$&')}'`;
}
