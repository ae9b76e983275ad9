import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ensureHelper, glibcVersion, HELPERS, needsCompiler } from '#libs/jail';
import { PACKAGE_ROOT, requireProgram } from '#libs/runtime';
import { diskOf, runOf, TestHosts } from '../drivers/qemu/hosts.testing';
import { expectConfined } from '../../../libs/jail/jail.testing';

const hosts = new TestHosts();
const { PATH } = process.env;
const { arch } = process;
const withoutGcc = mkdtempSync(join(tmpdir(), 'drover-path-'));

beforeAll(() => {
  execFileSync(process.execPath, [join(PACKAGE_ROOT, 'scripts/build-native.mjs')]);
  // QEMU is started through it, as another user.
  chmodSync(withoutGcc, 0o755);
  for (const name of ['qemu-system-x86_64', 'qemu-img', 'id'])
    symlinkSync(requireProgram(name), join(withoutGcc, name));
});

beforeEach(() => {
  process.env.PATH = withoutGcc;
  process.env.XDG_CACHE_HOME = join(hosts.root, randomUUID());
});

afterEach(() => {
  jest.restoreAllMocks();
  pretendArch(arch);
});

afterAll(() => hosts.remove().finally(() => rmSync(withoutGcc, { recursive: true })));

const pretendArch = (value: string) => Object.defineProperty(process, 'arch', { value });

function pretendGlibc(glibcVersionRuntime: string | undefined): void {
  jest.spyOn(process.report, 'getReport').mockReturnValue({ header: { glibcVersionRuntime } });
}

test('with no compiler, a confined guest runs with the helpers of the package', async () => {
  expect(needsCompiler()).toBe(false);
  for (const name of HELPERS) expect(statSync(await ensureHelper(name)).mode & 0o777).toBe(0o755);
  const filter = await ensureHelper('host-filter');
  // The hosts' root, in which the cache lies, is closed to every other user.
  expect(dirname(filter)).toBe(join(process.env.XDG_CACHE_HOME!, 'drover'));

  const host = await hosts.add();
  const run = runOf({ disks: [diskOf(randomUUID(), { sizeMiB: 1 })] });
  await host.boot(run);
  expectConfined(host.pidOf(run));
  expect(readFileSync(`/proc/${host.pidOf(run)}/maps`, 'utf8')).toContain(filter);
});

test('a later glibc takes the helpers of the package', () => {
  pretendGlibc(`${glibcVersion()}0`);
  expect(needsCompiler()).toBe(false);
});

test.each([
  ['an earlier glibc', () => pretendGlibc('2.9')],
  ['another C library', () => pretendGlibc(undefined)],
  ['another processor', () => pretendArch('riscv64')],
])('a host with %s compiles its own, and asks for gcc', async (_, pretend) => {
  pretend();
  expect(needsCompiler()).toBe(true);
  await expect(ensureHelper('jail')).rejects.toThrow('gcc is not installed');
  process.env.PATH = PATH;
  expect(String(execFileSync(await ensureHelper('jail')))).toMatch(/^\d+\n$/);
});
