import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, Failure, ignoreIfThere, messageOf, orIfAbsent, syncPath } from '#libs/runtime';
import { type Folder, isId } from '../format/names';
import { type Backend, MAX_FILE_BYTES } from './backend';
import type { Bandwidth } from './bandwidth';
import { growReserve, RESERVE, reserveFor, spareRoomForLock } from './reserve';

const DRAFT_LIFE_MS = 3_600_000;
const GUARDED_DRAFT = '.guarded.draft';

const CAUSES: Readonly<Record<string, string>> = {
  ENOSPC: 'it is full',
  EDQUOT: 'it is full, by its quota',
  EROFS: 'its file system is read-only',
  EACCES: 'this user is not allowed to',
  ENOTDIR: 'it is not a folder',
};

/** Removes what killed writers left half written. If nobody has a lock, it also removes what needs one to appear. */
export async function sweepDrafts(root: string): Promise<void> {
  const isUnlocked = !(await orIfAbsent([], readdir(join(root, 'locks')))).some(isId);
  const names = await orIfAbsent([], readdir(join(root, 'tmp')));
  for (const path of names.filter((name) => name.endsWith('.draft')).map((name) => join(root, 'tmp', name))) {
    const draft = await orIfAbsent(undefined, stat(path));
    const isVoid = isUnlocked && path.endsWith(GUARDED_DRAFT);
    if (isVoid || (draft && Date.now() - draft.mtimeMs > DRAFT_LIFE_MS)) await rm(path, { force: true });
  }
}

export class FolderBackend implements Backend {
  constructor(
    private readonly root: string,
    private readonly bandwidth: Bandwidth,
    private readonly signal: AbortSignal,
  ) {}

  list(folder: Folder): Promise<string[]> {
    return this.trying('read', async () => {
      const paths = await orIfAbsent([], readdir(join(this.root, folder), { recursive: folder === 'data' }));
      return paths.map((path) => path.slice(path.lastIndexOf('/') + 1)).filter(isId);
    });
  }

  listRoot(): Promise<string[]> {
    return this.trying('read', () => orIfAbsent([], readdir(this.root)));
  }

  load(path: string): Promise<Buffer | undefined> {
    return this.reading(path, async (file) => {
      const { size } = await file.stat();
      if (size > MAX_FILE_BYTES) throw new Error(`${path} is too large`);
      const bytes = Buffer.allocUnsafe(size);
      if (!(await this.fill(file, 0, bytes))) throw new Error(`${path} changed while it was read`);
      return bytes;
    });
  }

  async loadPart(path: string, offset: number, into: Buffer): Promise<boolean> {
    return (await this.reading(path, (file) => this.fill(file, offset, into))) ?? false;
  }

  save(path: string, bytes: Buffer, _sha256: string, confirm?: () => Promise<void>): Promise<void> {
    return this.trying('write to', () =>
      this.write(path, bytes, confirm).catch(async (error: unknown) => {
        const isFull = ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');
        if (!isFull || !path.startsWith('locks/') || !(await spareRoomForLock(this.root))) throw error;
        await this.write(path, bytes);
      }),
    );
  }

  keepRoomToPrune(blobs: number): Promise<void> {
    return this.trying('write to', () => this.withFolders(RESERVE, () => growReserve(this.root, reserveFor(blobs))));
  }

  remove(path: string): Promise<void> {
    return this.trying('write to', async () => {
      await rm(join(this.root, path), { force: true });
      await orIfAbsent(undefined, syncPath(dirname(join(this.root, path))));
    });
  }

  private async write(path: string, bytes: Buffer, confirm?: () => Promise<void>): Promise<void> {
    const draft = `tmp/${randomUUID()}${confirm ? GUARDED_DRAFT : '.draft'}`;
    try {
      const file = await this.withFolders(draft, () => open(join(this.root, draft), 'wx', 0o600));
      await this.pour(file, bytes).finally(() => file.close());
      await confirm?.();
      await this.withFolders(path, () => rename(join(this.root, draft), join(this.root, path)));
    } catch (error) {
      await rm(join(this.root, draft), { force: true });
      throw error;
    }
    await syncPath(dirname(join(this.root, path)));
  }

  private async pour(file: FileHandle, bytes: Buffer): Promise<void> {
    await writeFile(file, this.bandwidth.pace(bytes, this.signal));
    await file.sync();
  }

  /** It never makes the root: a store that is not mounted must not begin again on the disk below. */
  private async withFolders<T>(path: string, work: () => Promise<T>): Promise<T> {
    const done = await orIfAbsent(
      null,
      work().then((result) => ({ result })),
    );
    if (done) return done.result;
    await stat(join(this.root, 'config'));
    let folder = this.root;
    for (const name of dirname(path).split('/')) {
      await mkdir(join(folder, name), 0o700).catch(ignoreIfThere);
      await syncPath(folder);
      folder = join(folder, name);
    }
    return work();
  }

  private async fill(file: FileHandle, offset: number, into: Buffer): Promise<boolean> {
    let position = offset;
    for await (const piece of this.bandwidth.pace(into, this.signal)) {
      for (let done = 0; done < piece.length;) {
        const { bytesRead } = await file.read(piece, done, piece.length - done, position);
        if (bytesRead === 0) return false;
        done += bytesRead;
        position += bytesRead;
      }
    }
    return true;
  }

  private reading<T>(path: string, work: (file: FileHandle) => Promise<T>): Promise<T | undefined> {
    return this.trying('read', async () => {
      const file = await orIfAbsent(undefined, open(join(this.root, path)));
      return file && work(file).finally(() => file.close());
    });
  }

  private async trying<T>(verb: string, work: () => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof Failure) throw error;
      throw new Failure(`Cannot ${verb} the store ${this.root}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}.`);
    }
  }
}
