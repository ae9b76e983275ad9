import { execFileSync } from 'node:child_process';
import path from 'node:path';

const PURE = 'is pure: take time and randomness as inputs';

/** A file, a line in it, and the complaint if there should be one. */
const cases: [string, string, string | null][] = [
  ['libs/placement/a.ts', "import '#libs/domain';", 'libs/placement may not import libs/domain'],
  ['libs/domain/a.ts', "import type { Orders } from '#libs/control';", 'libs/domain may not import libs/control'],
  ['libs/domain/a.ts', "export * from '#libs/control';", 'libs/domain may not import libs/control'],
  ['libs/bus/a.ts', "await import('#apps/gateway');", 'libs/bus may not import apps/gateway'],
  ['libs/unlisted/a.ts', "import '#libs/domain';", 'libs/unlisted may not import libs/domain'],
  ['apps/gateway/a.ts', "import '#apps/scheduler';", 'apps/gateway may not import apps/scheduler'],
  ['libs/control/agent/a.ts', "import '../../domain';", 'not by a relative path'],
  ['apps/gateway/a.ts', "export { Bus } from '../../libs/bus';", 'not by a relative path'],
  ['libs/domain/a.ts', "import 'node:fs';", 'is pure, and may not import node:fs'],
  ['libs/control/a.ts', "import '@nestjs/common';", 'is pure, and may not import @nestjs/common'],
  ['libs/domain/a.ts', 'Date.now();', PURE],
  ['libs/control/a.ts', 'globalThis.performance.now();', PURE],
  ['libs/control/a.ts', 'setTimeout(go, 1);', PURE],
  ['libs/placement/a.ts', 'Math.random();', PURE],
  ['libs/domain/a.ts', "import '#libs/placement'; import 'node:assert'; Math.max(1, 2);", null],
  ['libs/control/agent/a.ts', "import '#libs/domain'; import '../messages'; import 'zod';", null],
  ['libs/event-log/a.ts', "import '#migrations'; import 'pg'; Date.now();", null],
  ['apps/gateway/a.ts', "import '#libs/contract/shapes';", null],
  ['apps/launcher/a.ts', "import '#apps/gateway';", null],
  ['apps/cli/a.ts', "await import('#apps/launcher');", null],
];

// The project's own configuration, so that the rule is known to be switched on. The files are imaginary, so the rules
// that need types are left out. It is an ES module, which Jest cannot load.
const LINT = `
  import { ESLint } from 'eslint';
  const eslint = new ESLint({
    ruleFilter: ({ ruleId }) => ruleId === 'drover/layers',
    overrideConfig: { languageOptions: { parserOptions: { project: false } } },
  });
  const complaints = [];
  for (const [filePath, code] of JSON.parse(process.argv[1])) {
    const [{ messages }] = await eslint.lintText(code, { filePath });
    complaints.push(messages.map(({ message }) => message));
  }
  console.log(JSON.stringify(complaints));
`;

let complaints: string[][];

beforeAll(() => {
  const options = { cwd: path.resolve(__dirname, '../..'), encoding: 'utf8' } as const;
  complaints = JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '-e', LINT, JSON.stringify(cases)], options),
  );
});

cases.forEach(([file, code, complaint], index) => {
  test(`${file} ${complaint ? 'may not' : 'may'} say ${code}`, () => {
    expect(complaints[index]).toEqual(complaint ? [expect.stringContaining(complaint)] : []);
  });
});
