// Sets of units' numbers. A large service's are mostly consecutive, so a set takes a few bytes in an event.

/** Each from its first number to its last, in ascending order. */
export type Ranges = readonly Readonly<{ from: number; to: number }>[];

/** `numbers` ascend. */
export function rangesOf(numbers: readonly number[]): Ranges {
  const ranges: { from: number; to: number }[] = [];
  for (const number of numbers) {
    const last = ranges.at(-1);
    if (last?.to === number - 1) last.to = number;
    else ranges.push({ from: number, to: number });
  }
  return ranges;
}

export function numbersIn(ranges: Ranges): number[] {
  const numbers: number[] = [];
  for (const { from, to } of ranges) for (let number = from; number <= to; number++) numbers.push(number);
  return numbers;
}

export const sizeOf = (ranges: Ranges): number => ranges.reduce((sum, { from, to }) => sum + to - from + 1, 0);

export function includes(ranges: Ranges, number: number): boolean {
  for (let low = 0, high = ranges.length - 1; low <= high;) {
    const middle = (low + high) >> 1;
    const range = ranges[middle];
    if (!range || number < range.from) high = middle - 1;
    else if (number > range.to) low = middle + 1;
    else return true;
  }
  return false;
}

/** The two have no number in common. */
export const plus = (ranges: Ranges, more: Ranges): Ranges =>
  rangesOf([...numbersIn(ranges), ...numbersIn(more)].sort((a, b) => a - b));

export const minus = (ranges: Ranges, fewer: Ranges): Ranges =>
  rangesOf(numbersIn(ranges).filter((number) => !includes(fewer, number)));
