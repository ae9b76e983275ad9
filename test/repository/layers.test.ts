// Runs the project's own configurations on made-up files, so that each rule is known to be switched on.
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';

const ROOT = path.resolve(__dirname, '../..');

/** A folder, a line in a file there, and the rule that it breaks, if any. */
type Case = [string, string, string | null];

function check(cases: Case[], brokenRules: (index: number) => string[]) {
  cases.forEach(([folder, code, rule], index) => {
    test(`${folder} ${rule ? 'may not' : 'may'} say ${code}`, () => {
      expect(brokenRules(index)).toEqual(rule ? [rule] : []);
    });
  });
}

function jsonFrom(args: string[], cwd: string) {
  const { stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8', timeout: 240_000 });
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

describe('imports', () => {
  const cases: Case[] = [
    ['libs/placement', "import '#libs/domain';", 'library-imports-upward'],
    ['libs/domain', "import type { Orders } from '#libs/control';", 'library-imports-upward'],
    ['libs/domain', "export * from '#libs/control';", 'library-imports-upward'],
    ['libs/bus', "await import('#apps/gateway');", 'library-imports-upward'],
    ['libs/unlisted', "import '#libs/domain';", 'unlisted-library'],
    ['apps/gateway', "import '#apps/scheduler';", 'app-imports-app'],
    ['apps/cli', "import '#apps/gateway';", 'app-imports-app'],
    ['apps/gateway', "import '#libs/missing';", 'unknown-module'],
    ['libs/control/agent', "import '../../domain';", 'relative-path-into-another-part'],
    ['apps/gateway', "export { Bus } from '../../libs/bus';", 'relative-path-into-another-part'],
    ['libs/domain', "import 'node:fs';", 'impure-import'],
    ['libs/control', "import '@nestjs/common';", 'impure-import'],
    ['libs/domain/basics', "import '../values';", 'domain-imports-upward'],
    ['libs/domain/values', "import '../entities/host';", 'domain-imports-upward'],
    ['libs/domain/entities/host', "import type { Cluster } from '../../cluster';", 'domain-imports-upward'],
    ['libs/domain/cluster', "import '../features/hosts';", 'domain-imports-upward'],
    ['libs/domain/features/hosts', "import '../../commands';", 'domain-imports-upward'],
    ['libs/domain/commands', "import '..';", 'domain-imports-upward'],
    ['libs/domain/entities/unit', "import type { Host } from '../host';", 'entity-imports-entity'],
    ['libs/domain', "import '#libs/placement'; import 'node:assert';", null],
    ['libs/domain/entities/host', "import '.'; import '../../values'; import '../../basics';", null],
    ['libs/domain/features/drain', "import '../hosts'; import '../../cluster'; import '../../entities/host';", null],
    ['libs/control/agent', "import '#libs/domain'; import '../messages'; import 'zod';", null],
    ['libs/event-log', "import '#migrations'; import 'pg';", null],
    ['apps/gateway', "import '#libs/contract/shapes';", null],
    ['apps/launcher', "import '#apps/gateway';", null],
    ['apps/cli', "await import('#apps/launcher');", null],
  ];
  const imported = [
    ...['gateway', 'launcher', 'scheduler'].map((app) => `apps/${app}`),
    ...['bus', 'contract/shapes', 'control', 'control/messages', 'domain', 'placement'].map((lib) => `libs/${lib}`),
    ...['basics', 'values', 'entities/host', 'cluster', 'features/hosts', 'commands'].map((at) => `libs/domain/${at}`),
    'migrations',
  ];
  const circles = {
    'apps/scheduler/one.ts': "import type { Two } from './two';",
    'apps/scheduler/two.ts': "import './one';",
    'libs/domain/features/left/index.ts': '',
    'libs/domain/features/left/user.ts': "import '../right';",
    'libs/domain/features/right/index.ts': '',
    'libs/domain/features/right/user.ts': "import '../left';",
  };
  const fileOf = (index: number) => `${cases[index]![0]}/case-${index}.ts`;

  let folder: string;
  let violations: { from: string; rule: { name: string; severity: string } }[];

  const brokenBy = (prefix: string) => [
    ...new Set(
      violations.flatMap(({ from, rule }) => (from.startsWith(prefix) && rule.severity === 'error' ? rule.name : [])),
    ),
  ];

  beforeAll(() => {
    folder = mkdtempSync(path.join(tmpdir(), 'drover-layers-'));
    const files = [
      ...imported.map((each) => [`${each}/index.ts`, '']),
      ...cases.map(([, code], index) => [fileOf(index), code]),
      ...Object.entries(circles),
    ] as [string, string][];
    for (const [file, code] of files) {
      mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
      writeFileSync(path.join(folder, file), code);
    }
    for (const file of ['package.json', '.dependency-cruiser.mjs'])
      copyFileSync(path.join(ROOT, file), path.join(folder, file));
    symlinkSync(path.join(ROOT, 'node_modules'), path.join(folder, 'node_modules'));
    const command = ['node_modules/.bin/depcruise', 'apps', 'libs', 'migrations', '--output-type', 'json'];
    violations = jsonFrom(command, folder).summary.violations;
  });

  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  check(cases, (index) => brokenBy(fileOf(index)));

  test('files may not import each other, even for a type', () => {
    expect(brokenBy('apps/scheduler/')).toEqual(['no-circle']);
  });

  test("the domain's features may not import each other, even through different files", () => {
    expect(brokenBy('libs/domain/features/left')).toEqual(['features-import-each-other']);
  });
});

describe("clocks, randomness and packages' private files", () => {
  const cases: Case[] = [
    ['libs/domain', 'Date.now();', 'no-restricted-globals'],
    ['libs/control', 'globalThis.performance.now();', 'no-restricted-globals'],
    ['libs/control', 'setTimeout(go, 1);', 'no-restricted-globals'],
    ['libs/placement', 'Math.random();', 'no-restricted-properties'],
    ['libs/simulator', "import { randomUUID } from 'node:crypto';", 'no-restricted-imports'],
    ['libs/simulator', "import * as all from 'crypto';", 'no-restricted-imports'],
    ['libs/bus', "import 'nats/lib/nats-base-client/nats';", 'no-restricted-imports'],
    ['apps/gateway', "import '@nestjs/core/injector/module';", 'no-restricted-imports'],
    ['libs/control', "import 'zod/v4/core/util';", 'no-restricted-imports'],
    ['libs/domain', "import { createHash } from 'node:crypto'; Math.max(1, 2);", null],
    ['libs/event-log', "import 'node:fs/promises'; import '#libs/domain'; import './past/log'; Date.now();", null],
    ['apps/cli', "import '@nestjs/common'; import 'csv-parse/sync';", null],
  ];

  // The files are imaginary, so the rules that need types are left out. It is an ES module, which Jest cannot load.
  const LINT = `
    import { ESLint } from 'eslint';
    const eslint = new ESLint({
      ruleFilter: ({ ruleId }) => ruleId.startsWith('no-restricted-'),
      overrideConfig: { languageOptions: { parserOptions: { project: false } } },
    });
    const broken = [];
    for (const [folder, code] of JSON.parse(process.argv[1])) {
      const [{ messages }] = await eslint.lintText(code, { filePath: folder + '/a.ts' });
      broken.push(messages.map(({ ruleId }) => ruleId));
    }
    console.log(JSON.stringify(broken));
  `;

  let broken: string[][];

  beforeAll(() => {
    broken = jsonFrom(['--input-type=module', '-e', LINT, JSON.stringify(cases)], ROOT);
  });

  check(cases, (index) => broken[index]!);
});
