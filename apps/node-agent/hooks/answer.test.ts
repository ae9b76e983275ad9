import { type HookOrder, hookReportSchema } from '#libs/control';
import { readAnswer } from './answer';

const order: HookOrder = { hook: 'h', unit: 'u', charm: { digest: '', url: '' }, url: '', timeoutMs: 1000 };

const answerTo = (stdout: string) =>
  readAnswer({ exitCode: 0, stdout: Buffer.from(stdout, 'latin1'), stderr: Buffer.alloc(0), truncated: false }, order);

const setting = (key: string, value: string): string => `setting\x001\0${key}\0${value}\0`;

test.each(['', 'h', 'other ended 0\n', 'h ended\n', 'h ended secret\n', 'h dancing\n'])('%j is no answer', (stdout) => {
  expect(answerTo(stdout)).toBeUndefined();
});

test.each([
  ['it set more than 256 characters in the key of a setting', setting('k'.repeat(257), 'v')],
  ['it set more than 65536 characters in the value of a setting', setting('k', 'v'.repeat(65_537))],
  ['it set more than 1000 settings', Array.from({ length: 1001 }, (_, n) => setting(`k${n}`, 'v')).join('')],
  ['it set more than 1000 characters in its status message', `status\0active\0${'m'.repeat(1001)}\0`],
  ['it set more than 250 KiB', setting('k', 'v'.repeat(60_000)).repeat(5)],
  ['it set more than 250 KiB', setting('k', '\x01'.repeat(60_000))],
  ['it set text that is not UTF-8', setting('k', '\xff')],
  ['the record of what it set is garbled', 'version\0cut short'],
  ['the record of what it set is garbled', 'status\0secret\0\0'],
  ['the record of what it set is garbled', 'ports\0 70000/tcp\0'],
  ['the record of what it set is garbled', `setting\0${'9'.repeat(30)}\0k\0v\0`],
])('effects that break a rule fail the hook, in a report that is valid: %s', (error, record) => {
  expect(answerTo(`h ended 0\n${record}`)).toEqual({ error, printed: Buffer.alloc(0) });
  expect(hookReportSchema.safeParse({ hook: 'h', error, output: null }).success).toBe(true);
});
