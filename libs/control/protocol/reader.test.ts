import fc from 'fast-check';
import { z } from 'zod';
import { Reader } from './reader';

const schema = z.object({ seq: z.int(), runs: z.array(z.object({ run: z.string().max(3) })) });

test('runs that are repeated are not read again, but the rest is', () => {
  const reader = new Reader(schema);
  const [first, second] = [1, 2].map((seq) => reader.read(JSON.stringify({ seq, runs: [{ run: 'a' }] })).data!);
  expect(second).toEqual({ seq: 2, runs: [{ run: 'a' }] });
  expect(second!.runs).toBe(first!.runs);
});

test('whatever came before, a message reads as it would alone', () => {
  const runs = fc.constantFrom([], [{ run: 'a' }], [{ run: 'a' }, { run: 'b' }], [{ run: 'too long' }], 'none');
  const message = fc.record(
    { inner: fc.record({ runs }), seq: fc.constantFrom(1, 2, 'x'), runs },
    { requiredKeys: [] },
  );
  const text = fc
    .tuple(message, fc.constantFrom(0, 0, 0, 1), fc.constantFrom(Infinity, Infinity, Infinity, -1))
    .map(([value, indent, end]) => ({
      value: end < 0 ? undefined : value,
      text: JSON.stringify(value, null, indent).slice(0, end),
    }));
  fc.assert(
    fc.property(fc.array(text, { minLength: 8 }), (messages) => {
      const reader = new Reader(schema);
      for (const { value, text } of messages) expect(reader.read(text).data).toEqual(schema.safeParse(value).data);
    }),
    { seed: 1, numRuns: 300 },
  );
});
