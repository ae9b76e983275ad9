import { parseConstraints } from '#libs/domain';
import { testCases } from './cases.testing';

const ERRORS: Record<string, RegExp> = {
  malformed: /is not KEY=VALUE/,
  'unknown-key': /is not a known key/,
  'repeated-key': /is given twice/,
  'bad-value': /must be/,
};

testCases('constraints.json', ({ input, expected, error }: any) => {
  const refusal = { code: 'invalid', field: 'constraints', detail: error && expect.stringMatching(ERRORS[error]!) };
  expect(parseConstraints(input)).toEqual(error ? { ok: false, refusal } : expected);
});
