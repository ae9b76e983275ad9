// The files of an import, as they arrive: `ID.upload/0`, `1` and so on, in a pool's folder.
//
// `state.json` says how much of each is on the storage, and is written only after those bytes are. Whatever lies past that
// mark may be torn, so an upload that goes on cuts it off first. Zeros are never written, and stay holes.
import { join } from 'node:path';
import { z } from 'zod';
import type { FileLink, ImportOrder } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { codeOf, Failure, orIfAbsent } from '#libs/runtime';
import type { Piece } from '#libs/upload';
import { files, isOnSharedStorage } from '../../system/files';
import { PoolFull, requireRoom } from './room';

const MARK_EVERY = { bytes: 64 * MIB, ms: 2000 };
const MAX_STATE_BYTES = MIB;

/** A write past the cache waits for the storage. That is too slow for pieces under this size, and for a file server. */
const UNCACHED_FROM_BYTES = MIB / 2;

/** It has `proofs` if the files are links to the user's own, which must never be written to. */
const stateSchema = z.object({ receivedBytes: z.array(z.int()), proofs: z.array(z.string()).optional() });

/** `stop` must make the pieces end or fail soon. */
export type Upload = Readonly<{ file: number; offset: number; pieces: AsyncIterable<Piece>; stop(): void }>;

export class Staging {
  /** Ahead of the state, by what is not yet synced. */
  private readonly written = [...this.state.receivedBytes];
  private readonly uploads = new Map<number, Readonly<{ stop(): void; ended: Promise<unknown> }>>();
  private linking: Promise<unknown> = Promise.resolve();
  private saving: Promise<unknown> = Promise.resolve();
  private isClosed = false;

  private constructor(
    readonly folder: string,
    private readonly listed: ImportOrder['files'],
    private state: z.infer<typeof stateSchema>,
  ) {}

  static async open(folder: string, listed: ImportOrder['files']): Promise<Staging> {
    await files.makeFolder(folder);
    const saved = await orIfAbsent(undefined, files.readAt(join(folder, 'state.json'), 0, MAX_STATE_BYTES));
    const state = saved ? stateSchema.parse(JSON.parse(String(saved))) : { receivedBytes: listed.map(() => 0) };
    return new Staging(folder, listed, state);
  }

  get receivedBytes(): readonly number[] {
    return this.state.receivedBytes;
  }

  get writtenBytes(): number {
    return this.written.reduce((sum, bytes) => sum + bytes, 0);
  }

  get isWhole(): boolean {
    return this.listed.every(({ sizeBytes }, file) => this.receivedBytes[file] === sizeBytes);
  }

  /** The paths of those that are still their owner's. */
  get linked(): string[] {
    return this.state.proofs?.map((_, file) => this.pathOf(file)) ?? [];
  }

  /** The paths of those that were written past the host's cache. */
  get uncached(): string[] {
    return this.isUncached ? this.listed.map((_, file) => this.pathOf(file)) : [];
  }

  private get isUncached(): boolean {
    return !this.state.proofs && !isOnSharedStorage(this.folder);
  }

  pathOf(file: number): string {
    return join(this.folder, String(file));
  }

  /** It takes the place of an earlier upload of that file, whose sender may be gone without a word. */
  receive(upload: Upload): Promise<void> {
    const { file, stop } = upload;
    const earlier = this.uploads.get(file);
    earlier?.stop();
    const done = Promise.all([earlier?.ended, this.linking]).then(() => this.take(upload));
    const ended: Promise<unknown> = done
      .catch(() => undefined)
      .then(() => this.uploads.get(file)?.ended === ended && this.uploads.delete(file));
    this.uploads.set(file, { stop, ended });
    return done;
  }

  /** Takes all of the files from where they lie, or none. */
  link(links: readonly FileLink[]): Promise<void> {
    if (this.uploads.size > 0) return Promise.resolve();
    const done = this.linking.then(() => (this.writtenBytes > 0 || this.isClosed ? undefined : this.linkAll(links)));
    this.linking = done.catch(() => undefined);
    return done;
  }

  /** Files that are linked are still their owner's to write to. */
  async requireUnchanged(): Promise<void> {
    for (const [file, { name, sizeBytes }] of this.listed.entries()) {
      const [path, proof] = [this.pathOf(file), this.state.proofs?.[file]];
      if (proof !== undefined && !(await files.canLink(path, path, { proof, sizeBytes })))
        throw new Failure(`${name} was changed during the import. Stop whatever writes to it, and import it again.`);
    }
  }

  /** Nothing is written once this resolves. */
  async close(): Promise<void> {
    this.isClosed = true;
    const uploads = [...this.uploads.values()];
    for (const { stop } of uploads) stop();
    await Promise.all([this.linking, ...uploads.map(({ ended }) => ended)]);
  }

  private async linkAll(links: readonly FileLink[]): Promise<void> {
    const wanted = this.listed.map(({ sizeBytes }, file) => {
      const { path: source = '', proof = '' } = links[file] ?? {};
      return [this.pathOf(file), source, { proof, sizeBytes }] as const;
    });
    // A link shows in a file's ctime, which a client takes for a change. So none is made in vain.
    for (const each of wanted) if (!(await files.canLink(...each))) return;
    for (const each of wanted) if (!(await files.linkProven(...each))) return;
    const receivedBytes = this.listed.map(({ sizeBytes }) => sizeBytes);
    await this.save(() => ({ receivedBytes, proofs: links.map(({ proof }) => proof) }));
    this.written.splice(0, Infinity, ...receivedBytes);
  }

  private async take({ file, offset, pieces }: Upload): Promise<void> {
    const [listed, had = 0] = [this.listed[file], this.receivedBytes[file]];
    if (!listed || this.isClosed) throw new Failure('the import takes no more files');
    const { name, sizeBytes } = listed;
    if (had === sizeBytes) return;
    if (offset > had)
      throw new Failure(`the host has ${had} bytes of ${name}, so the upload cannot go on from ${offset}`);
    try {
      await this.cutBackTo(file, offset, sizeBytes);
      await this.write(file, pieces, listed);
      await this.mark(file, sizeBytes);
    } catch (error) {
      // Only a body that has ended well makes a file whole, so that its sender has the last word.
      await this.mark(file, sizeBytes - 1).catch(() => undefined);
      const isFull = ['ENOSPC', 'EDQUOT'].includes(codeOf(error) ?? '');
      throw isFull ? new PoolFull() : error;
    }
  }

  private async cutBackTo(file: number, offset: number, sizeBytes: number): Promise<void> {
    const path = this.pathOf(file);
    if (offset !== this.receivedBytes[file]) await this.saveMark(file, offset);
    this.written[file] = offset;
    if (offset === 0) {
      // It may be a link that was left by an attempt at `link`.
      await files.remove(path);
      await files.create(path);
    } else await files.truncate(path, offset);
    await files.truncate(path, sizeBytes);
  }

  /** The next piece is read, and earlier ones are synced, while one is written. No more may be: see pieces.ts. */
  private async write(file: number, pieces: AsyncIterable<Piece>, listed: ImportOrder['files'][number]): Promise<void> {
    const { name, sizeBytes } = listed;
    const [writing, marking] = [new Background(), new Background()];
    let unmarked = { bytes: 0, since: performance.now() };
    try {
      for await (const { offset, data } of pieces) {
        const end = offset + data.length;
        if (end > sizeBytes) throw new Failure(`more was sent than the ${sizeBytes} bytes of ${name}`);
        await writing.begin(async () => {
          if (data.length > 0) await this.store(file, { offset, data });
          this.written[file] = end;
        });
        unmarked.bytes += data.length;
        if (unmarked.bytes < MARK_EVERY.bytes && performance.now() - unmarked.since < MARK_EVERY.ms) continue;
        unmarked = { bytes: 0, since: performance.now() };
        await marking.begin(() => requireRoom(this.folder).then(() => this.mark(file, sizeBytes - 1)));
      }
    } finally {
      await writing.finish().finally(() => marking.finish());
    }
  }

  private store(file: number, { offset, data }: Piece): Promise<void> {
    const write = this.isUncached && data.length >= UNCACHED_FROM_BYTES ? files.writeUncached : files.writeAt;
    return write(this.pathOf(file), offset, data);
  }

  private async mark(file: number, mostBytes: number): Promise<void> {
    const bytes = Math.min(this.written[file] ?? 0, mostBytes);
    await files.sync(this.pathOf(file));
    await this.saveMark(file, bytes);
  }

  private saveMark(file: number, bytes: number): Promise<void> {
    return this.save(() => ({ receivedBytes: this.state.receivedBytes.with(file, bytes) }));
  }

  private save(next: () => Staging['state']): Promise<void> {
    const saved = this.saving.then(async () => {
      const state = next();
      await files.writeDurably(join(this.folder, 'state.json'), JSON.stringify(state));
      this.state = state;
    });
    this.saving = saved.catch(() => undefined);
    return saved;
  }
}

/** One piece of work at a time, which its caller waits for only when it has the next. */
class Background {
  private work: Promise<unknown> = Promise.resolve();

  async begin(work: () => Promise<unknown>): Promise<void> {
    await this.work;
    this.work = work();
    this.work.catch(() => undefined);
  }

  async finish(): Promise<void> {
    await this.work;
  }
}
