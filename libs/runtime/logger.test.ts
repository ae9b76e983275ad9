import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLogger } from './logger';

test("a log spells out the control characters in a guest's or a user's words", async () => {
  const dir = mkdtempSync(join(tmpdir(), 'drover-logger-'));
  const cause = 'a\x9b2J\u202e';
  (await createLogger(join(dir, 'log'))).warn({ cause }, 'it failed');
  const line = readFileSync(join(dir, 'log'), 'utf8');
  rmSync(dir, { recursive: true });
  expect(line).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(line)).toMatchObject({ cause });
});
