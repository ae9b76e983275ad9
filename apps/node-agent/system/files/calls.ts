// What the agent does to files that may lie on shared storage. Each call starts with a path, and takes and gives plain
// data, so that another process can make it.
import { type FSWatcher, watch } from 'node:fs';
import * as fs from 'node:fs/promises';
import { Alarm, orIfAbsent, syncPath, writeFileDurably } from '#libs/runtime';
import { readDirect, touch } from '#libs/slot/direct';
import { letOthersRead, copyRanges, readData, release, usage, writeAt, writeUncached } from './data';
import { canLink, linkProven } from './links';

/** For a file that cannot be watched, such as one that is yet to be made. */
const POLL_MS = 100;

/** Gives nothing if there is no such file. */
async function stat(path: string): Promise<Readonly<{ inode: string; bytes: number }> | undefined> {
  const found = await orIfAbsent(undefined, fs.stat(path, { bigint: true }));
  return found && { inode: String(found.ino), bytes: Number(found.size) };
}

async function readAt(path: string, position: number, length: number): Promise<Buffer> {
  const file = await fs.open(path);
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(length), position }).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

function watchIfPossible(path: string, onChange: () => void): FSWatcher | undefined {
  try {
    return watch(path, onChange).on('error', () => undefined);
  } catch {
    return undefined;
  }
}

/** Returns when the file may no longer have this size, and after `waitMs` at the latest. */
async function awaitChange(path: string, bytes: number, waitMs: number): Promise<void> {
  const alarm = new Alarm();
  const watcher = watchIfPossible(path, () => alarm.ring());
  try {
    if (((await stat(path))?.bytes ?? 0) === bytes) await alarm.sleep(watcher ? waitMs : Math.min(POLL_MS, waitMs));
  } finally {
    watcher?.close();
  }
}

/** NFS remembers for up to a minute that a name is not in a folder. Opening the folder makes it ask the server again. */
async function refresh(folder: string): Promise<void> {
  await (await orIfAbsent(undefined, fs.opendir(folder)))?.close();
}

export const FILE_CALLS = {
  stat,
  refresh,
  readAt,
  awaitChange,
  readDirect,
  touch,
  letOthersRead,
  canLink,
  linkProven,
  copyRanges,
  readData,
  release,
  usage,
  writeAt,
  writeUncached,
  sync: syncPath,
  writeDurably: writeFileDurably,
  /** Touches nothing. */
  ping: (_path: string) => Promise.resolve(),
  access: (path: string, mode: number) => fs.access(path, mode),
  chmod: (path: string, mode: number) => fs.chmod(path, mode),
  copyFrom: (path: string, source: string) => fs.copyFile(source, path),
  create: (path: string) => fs.writeFile(path, '', { mode: 0o600 }),
  freeBytes: (path: string) => fs.statfs(path).then(({ bavail, bsize }) => bavail * bsize),
  link: (path: string, to: string) => fs.link(path, to),
  list: (path: string) => fs.readdir(path),
  makeFolder: (path: string): Promise<unknown> => fs.mkdir(path, { recursive: true, mode: 0o700 }),
  realPath: (path: string) => fs.realpath(path),
  remove: (path: string) => fs.rm(path, { force: true }),
  removeFolder: (path: string) => fs.rmdir(path),
  removeTree: (path: string) => fs.rm(path, { force: true, recursive: true }),
  rename: (path: string, to: string) => fs.rename(path, to),
  space: (path: string) =>
    fs.statfs(path).then(({ blocks, bavail, bsize }) => ({ totalBytes: blocks * bsize, freeBytes: bavail * bsize })),
  truncate: (path: string, length = 0) => fs.truncate(path, length),
};

export type FileCalls = typeof FILE_CALLS;

export type FileRequest = Readonly<{ id: number; name: keyof FileCalls; args: readonly unknown[] }>;

export type FileAnswer = Readonly<{ id: number; result?: unknown; error?: { message: string; code?: string } }>;

export const perform = async ({ name, args }: Omit<FileRequest, 'id'>): Promise<unknown> =>
  Reflect.apply(FILE_CALLS[name], undefined, args) as Promise<unknown>;
