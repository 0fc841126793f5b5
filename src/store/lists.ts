// A record's lists are replaced and never mutated, so that what has changed shows by identity.

/** Several times quicker than `concat` or a spread, and with no room to spare. */
export function appended<Member>(list: readonly Member[], member: Member): Member[] {
  const longer = new Array<Member>(list.length + 1);
  for (let index = 0; index < list.length; index++) longer[index] = list[index] as Member;
  longer[list.length] = member;
  return longer;
}

export function withLast<Member>(list: readonly Member[], member: Member): Member[] {
  const copy = list.slice();
  copy[list.length - 1] = member;
  return copy;
}

/** How many members stay, and then those that follow them. Zero if the list is as it was. */
export type Tail = readonly unknown[] | 0;

export function tailOf(list: readonly unknown[], before: readonly unknown[]): Tail {
  if (list === before) return 0;
  let kept = 0;
  while (kept < list.length && kept < before.length && list[kept] === before[kept]) kept++;
  const tail = new Array<unknown>(1 + list.length - kept);
  tail[0] = kept;
  for (let index = kept; index < list.length; index++) tail[1 + index - kept] = list[index];
  return tail;
}

export function withTail(before: readonly unknown[], tail: Tail): readonly unknown[] {
  return tail === 0 ? before : [...before.slice(0, tail[0] as number), ...tail.slice(1)];
}
