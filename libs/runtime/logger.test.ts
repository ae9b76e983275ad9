import { execFileSync } from 'node:child_process';

test("a log spells out the control characters in a guest's or a user's words", () => {
  const cause = 'a\x9b2J\u202e';
  // Jest cannot load pino on demand, so this runs the built code.
  const script = `require('#libs/runtime').createLogger(1).then((logger) => logger.warn(${JSON.stringify({ cause })}))`;
  const line = execFileSync(process.execPath, ['-e', script], { cwd: __dirname, encoding: 'utf8', timeout: 60_000 });
  expect(line).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(line)).toMatchObject({ cause });
});
