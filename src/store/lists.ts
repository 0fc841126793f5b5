// But for its timeline, a record's lists are replaced and never mutated, so that what has changed shows by identity.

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
