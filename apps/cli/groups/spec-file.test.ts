import { parse } from 'yaml';
import { specText } from './spec-file';

test("a printed spec spells out users' control characters, and reads back the same", () => {
  const labels = { 'k\u202e': 'a\x9b2J\u202e', quoted: '"\u200f"', line: 'a\u2028b\x85\x7f' };
  const spec = { size: 1, template: { labels, userData: `#!/bin/sh\necho "${'x'.repeat(60)}\u202e"\r\n\t\x1b[2J\n` } };
  expect(specText(spec)).toMatch(/^[ -~\n]+$/);
  expect(parse(specText(spec))).toEqual(spec);
  expect(specText({ template: { userData: 'a\n\tb\n' } })).toBe('template:\n  userData: |\n    a\n    \tb\n');
});
