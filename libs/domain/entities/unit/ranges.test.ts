import { intersection, minus, numbersIn, rangesOf, sizeOf, union } from './ranges';

test('ranges combine as sets do, for every two sets of six numbers', () => {
  const all = [0, 1, 2, 3, 4, 5];
  const numbersOf = (bits: number) => all.filter((number) => bits & (1 << number));
  const setOf = (bits: number) => rangesOf(numbersOf(bits));
  for (let a = 0; a < 64; a++) {
    expect([numbersIn(setOf(a)), sizeOf(setOf(a))]).toEqual([numbersOf(a), numbersOf(a).length]);
    const bits = Array.from({ length: 64 }, (_, b) => b);
    const combined = bits.map((b) => [union, minus, intersection].map((combine) => combine(setOf(a), setOf(b))));
    expect(JSON.stringify(combined)).toBe(JSON.stringify(bits.map((b) => [a | b, a & ~b, a & b].map(setOf))));
  }
});
