import { execFile, type ExecFileException, type ExecFileOptions } from 'node:child_process';
import { accessSync, constants, existsSync, readdirSync, statSync } from 'node:fs';
import { basename, delimiter, isAbsolute, join } from 'node:path';
import { Failure } from './failure';

const PROGRAMS_BY_PACKAGE: Readonly<Record<string, readonly string[]>> = {
  postgresql: ['postgres', 'initdb', 'pg_ctl', 'pg_controldata', 'pg_isready', 'pg_dump', 'pg_restore', 'psql'],
  'nats-server': ['nats-server'],
  'qemu-system-x86': ['qemu-system-x86_64'],
  'qemu-system-common': ['qemu-storage-daemon'],
  'qemu-utils': ['qemu-img'],
  e2fsprogs: ['mke2fs', 'debugfs', 'resize2fs'],
  'util-linux': ['blkid', 'prlimit'],
  'xz-utils': ['xz'],
  'ceph-common': ['ceph', 'rbd', 'ceph-conf'],
  kmod: ['depmod'],
  xfsprogs: ['mkfs.xfs'],
  'btrfs-progs': ['mkfs.btrfs'],
  'ntfs-3g': ['mkntfs'],
  gdisk: ['sgdisk'],
  udftools: ['mkudffs'],
  'tpm2-tools': ['tpm2'],
  'libnbd-bin': ['nbdcopy', 'nbdinfo'],
  mtools: ['mformat', 'mcopy'],
  iproute2: ['ip', 'bridge'],
  nftables: ['nft'],
  systemd: ['systemd-analyze'],
  procps: ['sysctl'],
  'openssh-client': ['ssh', 'ssh-keygen'],
};

/** UEFI firmware for guests, from the package ovmf. */
export const UEFI_FILES = {
  code: '/usr/share/OVMF/OVMF_CODE_4M.fd',
  blankVariables: '/usr/share/OVMF/OVMF_VARS_4M.fd',
} as const;

export const hasUefi = (): boolean => Object.values(UEFI_FILES).every((path) => existsSync(path));

/** From the same package: the build that guards its variables, and variables with Microsoft's and Debian's keys. */
export const SECURE_BOOT_FILES = {
  code: '/usr/share/OVMF/OVMF_CODE_4M.secboot.fd',
  enrolledVariables: '/usr/share/OVMF/OVMF_VARS_4M.ms.fd',
} as const;

export const hasSecureBoot = (): boolean => Object.values(SECURE_BOOT_FILES).every((path) => existsSync(path));

/** Debian keeps each major version of Postgres in a folder below this one, off the PATH. */
const POSTGRES_ROOT = '/usr/lib/postgresql';

export const debianPackageOf = (program: string): string =>
  Object.entries(PROGRAMS_BY_PACKAGE).find(([, programs]) => programs.includes(program))?.[0] ?? program;

function postgresFolders(): string[] {
  try {
    return readdirSync(POSTGRES_ROOT)
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((version) => join(POSTGRES_ROOT, version, 'bin'));
  } catch {
    return [];
  }
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Looks on the PATH, then where Debian keeps programs that an ordinary user's PATH leaves out. */
export function findProgram(name: string): string | undefined {
  const folders = [
    ...(process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder)),
    '/usr/sbin',
    '/sbin',
    ...(debianPackageOf(name) === 'postgresql' ? postgresFolders() : []),
  ];
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

export function requireProgram(name: string): string {
  const path = findProgram(name);
  if (path !== undefined) return path;
  throw new Failure(`${name} is not installed. Run "drover setup", or install the package ${debianPackageOf(name)}.`);
}

/** The end of a program's output, as one line that fits in a message. */
export function lastWords(output: string): string {
  const lines = output.split(/[\r\n]+/).map((line) => line.trim());
  return lines.filter(Boolean).slice(-3).join('; ').slice(-600);
}

export type RunOptions = Readonly<
  Pick<ExecFileOptions, 'cwd' | 'env' | 'signal' | 'uid' | 'gid'> & {
    input?: string;
    timeoutMs?: number;
    onSpawn?: (pid: number | undefined) => void;
  }
>;

function explain(error: Partial<ExecFileException>, output: string, timeoutMs: number): string {
  if (typeof error.code === 'string') return error.message ?? error.code;
  if (error.killed) return `it did not finish within ${timeoutMs / 1000} s`;
  if (error.signal) return `it was killed by ${error.signal}`;
  return lastWords(output) || `it exited with status ${String(error.code)}`;
}

/** Runs a program, given by name or absolute path, with no shell. Gives its standard output. */
export async function runProgram(name: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const { input, onSpawn, timeoutMs = 60_000, ...rest } = options;
  const path = isAbsolute(name) ? name : requireProgram(name);
  return new Promise((resolve, reject) => {
    const limits = { timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: 64 << 20 } as const;
    const child = execFile(path, args, { ...rest, ...limits }, (error, stdout, stderr) => {
      // At the time limit Node drops what it has not read, and still calls that a success if the program had ended.
      const fault = error ?? (child.stdout?.readableEnded ? null : { killed: true });
      if (!fault) resolve(stdout);
      else reject(new Failure(`${basename(name)} failed: ${explain(fault, stderr.trim() || stdout, timeoutMs)}`));
    });
    onSpawn?.(child.pid);
    // A program may end without reading its input; its exit status tells whether that matters.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

export type Account = Readonly<{ uid: number; gid: number }>;

export async function accountOf(user: string): Promise<Account> {
  const [uid, gid] = await Promise.all(['-u', '-g'].map((which) => runProgram('id', [which, '--', user])));
  return { uid: Number(uid), gid: Number(gid) };
}
