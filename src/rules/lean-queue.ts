import Denque from 'denque';

/** A queue that mostly has one member or none, and then touches no memory but its own. */
export class LeanQueue<Member extends object> {
  length = 0;
  first: Member | undefined;
  #rest: Denque<Member> | undefined;

  at(index: number): Member | undefined {
    return index === 0 ? this.first : this.#rest?.peekAt(index - 1);
  }

  push(member: Member): void {
    if (this.length++ === 0) this.first = member;
    else this.#others.push(member);
  }

  unshift(member: Member): void {
    if (this.length++ > 0) this.#others.unshift(this.first as Member);
    this.first = member;
  }

  /** For an index that it has. */
  take(index = 0): Member {
    this.length--;
    if (index > 0) return this.#others.removeOne(index - 1) as Member;
    const { first } = this;
    this.first = this.length > 0 ? this.#others.shift() : undefined;
    return first as Member;
  }

  toArray(): Member[] {
    return this.first ? [this.first, ...(this.#rest?.toArray() ?? [])] : [];
  }

  clear(): void {
    this.length = 0;
    this.first = this.#rest = undefined;
  }

  get #others(): Denque<Member> {
    this.#rest ??= new Denque();
    return this.#rest;
  }
}
