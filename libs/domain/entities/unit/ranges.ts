// Sets of units' numbers. A large service's are mostly consecutive, so a set takes a few bytes in an event,
// and a few steps to combine with another.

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

export const includes = (ranges: Ranges, number: number): boolean =>
  ranges.some(({ from, to }) => from <= number && number <= to);

export function union(one: Ranges, other: Ranges): Ranges {
  if (one.length === 0 || other.length === 0) return one.length === 0 ? other : one;
  const merged: { from: number; to: number }[] = [];
  for (const { from, to } of [...one, ...other].sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last && from <= last.to + 1) last.to = Math.max(last.to, to);
    else merged.push({ from, to });
  }
  return merged;
}

export function minus(ranges: Ranges, holes: Ranges): Ranges {
  if (holes.length === 0) return ranges;
  const kept: { from: number; to: number }[] = [];
  let next = 0;
  for (const range of ranges) {
    let { from } = range;
    for (let hole = holes[next]; hole && hole.from <= range.to; hole = holes[++next]) {
      if (hole.from > from) kept.push({ from, to: hole.from - 1 });
      from = Math.max(from, hole.to + 1);
      // It may reach into the next range.
      if (hole.to > range.to) break;
    }
    if (from <= range.to) kept.push({ from, to: range.to });
  }
  return kept;
}

export const intersection = (one: Ranges, other: Ranges): Ranges => minus(one, minus(one, other));
