import { formatPorts, type HookContext } from '#libs/domain';
import { Hook, parseYaml } from '../../apps/node-agent/hooks/tools.testing';
import { type Case, testCases } from './cases.testing';

type ToolCase = Case &
  Readonly<{ context: Partial<HookContext>; argv: string[]; expected: Readonly<Record<string, unknown>> }>;

testCases<ToolCase>('hook-tools.json', ({ context, argv, expected }) => {
  const hook = new Hook(context);
  const { status, stdout, stderr } = hook.call(...argv);
  const looks: Record<string, () => unknown> = {
    exitCode: () => status,
    stdout: () => stdout,
    stdoutJson: () => JSON.parse(stdout),
    stdoutYaml: () => parseYaml(stdout),
    ownSettings: () => hook.ownSettings(),
    openPorts: () => hook.effects().ports?.map(formatPorts),
    files: () => Object.fromEntries(Object.keys(expected.files ?? {}).map((file) => [file, hook.read(file)])),
    log: () => ({ .../^(?<level>\S+) (?<message>.*)\n$/.exec(hook.read('log'))?.groups }),
    status: () => hook.effects().workload,
  };
  expect(Object.fromEntries(Object.keys(expected).map((what) => [what, looks[what]?.()]))).toEqual(expected);
  expect(stderr).toMatch(status === 0 ? /^$/ : new RegExp(`^${argv[0]}: .+\n$`));
});
