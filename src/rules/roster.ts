/** Knows where it stands in a roster, while it is in one. */
export interface Member {
  place: number | undefined;
}

/** A set in no order. A `Set` makes new tables as members come and go, and the old ones keep them from dying young. */
export class Roster<Kind extends Member> {
  readonly members: Kind[] = [];

  add(member: Kind): void {
    member.place = this.members.push(member) - 1;
  }

  /** False if it was not there. */
  delete(member: Kind): boolean {
    if (member.place === undefined) return false;
    const last = this.members.pop() as Kind;
    if (last !== member) this.members[member.place] = last;
    last.place = member.place;
    member.place = undefined;
    return true;
  }
}
