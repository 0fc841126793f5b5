/** As it is stored. */
export type PackedColumn = Int32Array | Float64Array;

const FIRST_CAPACITY = 256;

/** Numbers end to end. The collector has none of them to look at, and msgpackr writes them all at the cost of a few. */
export class Column {
  numbers = new Float64Array(0);
  length = 0;

  /** Makes room for so many more in `numbers`, and gives the place of the first. */
  extend(count: number): number {
    const { length, numbers } = this;
    this.length += count;
    if (this.length > numbers.length) {
      this.numbers = new Float64Array(Math.max(FIRST_CAPACITY, 2 * this.length));
      this.numbers.set(numbers);
    }
    return length;
  }

  /** A copy, in half the bytes if they all fit. It leaves the column empty. */
  take(): PackedColumn {
    const { numbers, length } = this;
    const narrow = new Int32Array(length);
    this.clear();
    for (let index = 0; index < length; index++) {
      narrow[index] = numbers[index] as number;
      if (narrow[index] !== numbers[index]) return numbers.slice(0, length);
    }
    return narrow;
  }

  clear(): void {
    if (this.numbers.length > 64 * Math.max(FIRST_CAPACITY, this.length)) this.numbers = new Float64Array(0);
    this.length = 0;
  }
}
