import stringWidth from 'string-width';

const charactersOf = (text: string): string[] =>
  Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);

/** Each text cut to so many columns: in the middle, unless that would make it look like another. */
export function shortened(texts: readonly string[], columns: number): Map<string, string> {
  const alike = new Map<string, string[]>();
  for (const text of new Set(texts)) {
    const cut = stringWidth(text) <= columns ? text : withoutMiddle(charactersOf(text), columns);
    alike.set(cut, [...(alike.get(cut) ?? []), text]);
  }
  const shown = new Map<string, string>();
  for (const [cut, group] of alike) {
    const sorted = group.toSorted().map(charactersOf);
    for (const [index, own] of sorted.entries()) {
      const shared = Math.max(sharedStart(own, sorted[index - 1]), sharedStart(own, sorted[index + 1]));
      shown.set(own.join(''), group.length === 1 ? cut : around(own, shared, columns));
    }
  }
  return shown;
}

function withoutMiddle(characters: readonly string[], columns: number): string {
  return widest(columns, (kept) => [...characters.slice(0, kept - 1), '…', ...characters.slice(-kept)]);
}

function around(characters: readonly string[], position: number, columns: number): string {
  return widest(columns, (kept) => {
    const [from, to] = [Math.max(0, position - kept + 1), position + kept];
    return [from > 0 ? '…' : '', ...characters.slice(from, to), to < characters.length ? '…' : ''];
  });
}

function widest(columns: number, keeping: (eachSide: number) => string[]): string {
  for (let kept = columns / 2; ; kept--) {
    const cut = keeping(kept).join('');
    if (kept === 1 || stringWidth(cut) <= columns) return cut;
  }
}

function sharedStart(own: readonly string[], other: readonly string[] = []): number {
  const differing = own.findIndex((character, index) => character !== other[index]);
  return differing < 0 ? own.length : differing;
}
