// Makes disks with the real tools in a folder of the test's own, and opens them as an import does.
import { execFileSync } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BadImage, MIB, sourceArgument } from '#libs/disk-image';
import { Jail } from '#libs/jail';
import { BadDescription } from '#libs/machine-description';
import type { OpenedMachine } from '.';
import { openMachine, type OpenOptions } from './open';

// The characters that mean something in QEMU's options must mean nothing in a path.
const root = mkdtempSync(join(tmpdir(), 'drover-files,a=b:"c '));
const opening = Jail.open(undefined);
let dir = root;

/** A boot sector, and islands of data between holes: more than a sparse tar's header has room for. */
export function newDisk(): Buffer {
  const disk = Buffer.alloc(4 * MIB);
  disk.writeUInt16BE(0x55aa, 510);
  for (let island = 1; island <= 30; island++) randomBytes(700).copy(disk, island * 130_000);
  randomBytes(512).copy(disk, disk.length - 512);
  return disk;
}

export const DISK = newDisk();

export const pathOf = (name: string): string => join(dir, name);
export const write = (name: string, content: Buffer | string): void => writeFileSync(pathOf(name), content);
export const read = (name: string): Buffer => readFileSync(pathOf(name));

/** `to FORMAT FILE [OPTIONS]` converts `disk.raw`. */
export function sh(script: string): void {
  const to = 'to() { qemu-img convert -f raw -O "$1" ${3:+-o "$3"} disk.raw "$2"; }';
  execFileSync('bash', ['-ec', `${to}\n${script}`], {
    cwd: dir,
    stdio: 'pipe',
    env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` },
  });
}

export function edit(name: string, change: (bytes: Buffer) => unknown): void {
  const bytes = read(name);
  change(bytes);
  write(name, bytes);
}

beforeEach(() => {
  mkdirSync((dir = join(root, randomUUID())));
  write('disk.raw', DISK);
});
afterEach(() => rmSync(dir, { recursive: true }));
afterAll(() => rmSync(root, { recursive: true }));

/** In this process, unless `by` is `readMachine`. */
type Options = Partial<OpenOptions> & Readonly<{ by?: typeof openMachine }>;

export async function open(names: string, { by = openMachine, ...options }: Options = {}): Promise<OpenedMachine> {
  rmSync(pathOf('scratch'), { recursive: true, force: true });
  const files = names.split(' ').map((name) => ({ name: name.replaceAll('+', ' '), path: pathOf(name) }));
  const limits = { maxBytes: 4096 * MIB, roomBytes: 64 * MIB };
  const machine = await by({ files, scratch: pathOf('scratch'), jail: await opening, limits, ...options });
  // A job stores it.
  return JSON.parse(JSON.stringify(machine)) as OpenedMachine;
}

/** What a guest would read. */
async function contentOf({ source }: OpenedMachine['disks'][number]): Promise<Buffer> {
  const [jailed, out] = [(await opening).newCommand(), randomUUID()];
  const from = await sourceArgument(source!, jailed.file, () => pathOf(randomUUID()));
  await jailed.run('qemu-img', ['convert', '-O', 'raw', from, jailed.file(pathOf(out), 'create')], {
    timeoutMs: 60_000,
  });
  return read(out);
}

export async function expectDisks({ disks }: OpenedMachine, ...contents: Buffer[]): Promise<void> {
  expect(disks.map(({ sizeBytes }) => sizeBytes)).toEqual(contents.map(({ length }) => length));
  for (const [index, disk] of disks.entries()) expect((await contentOf(disk)).equals(contents[index]!)).toBe(true);
}

/** The refusal, once it is sure that nothing is left behind. */
export async function refusalOf(names: string, options?: Options): Promise<string> {
  const error: unknown = await open(names, options).catch((thrown: unknown) => thrown);
  if (!(error instanceof BadDescription)) expect(error).toBeInstanceOf(BadImage);
  expect(existsSync(pathOf('scratch'))).toBe(false);
  return (error as Error).message;
}
