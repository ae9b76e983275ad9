import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { MediumSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import type { Logger } from '#libs/runtime';
import { files } from '../../system/files';
import { tempPathOf } from '../temp-files';
import { type FetchImage, fileNameOf, type Image, ImageCache } from './image-cache';

export type ImageOptions = Readonly<{
  fetchImage: FetchImage;
  /** Images are evicted while the cache is larger than `maxMiB`, or its disk has less than `minFreeMiB`. */
  cache?: Readonly<{ maxMiB: number; minFreeMiB: number }>;
  logger: Logger;
}>;

/** A disk, a CD drive, or UEFI variables. */
export type ImageUser = Readonly<{ image: Image | null }>;

export const usersOf = (cdroms: readonly (MediumSpec | null)[]): ImageUser[] => cdroms.map((image) => ({ image }));

const DEFAULT_CACHE = { maxMiB: 20 << 10, minFreeMiB: 2 << 10 };

const namesOf = (users: readonly ImageUser[]): string[] =>
  users.flatMap(({ image }) => (image ? fileNameOf(image) : []));

/** A host's images. It fetches them when they are needed, and evicts none that is in use. */
export class Images {
  private readonly cache = new ImageCache(this.folder, this.options.fetchImage);
  /** The images of each start and job that is under way. */
  private readonly holds = new Set<readonly string[]>();
  /** The images of those that have ended since the eviction in progress was told which runs are live. */
  private lateHolds: Set<string> | undefined;

  constructor(
    readonly folder: string,
    private readonly options: ImageOptions,
  ) {}

  pathsOf(users: readonly ImageUser[]): string[] {
    return namesOf(users).map((name) => join(this.folder, name));
  }

  /** Gives the path of its image, if it has one. */
  async fetch({ image }: ImageUser, signal: AbortSignal): Promise<string | null> {
    signal.throwIfAborted();
    if (!image) return null;
    const path = await this.cache.ensure(image, signal);
    await this.cache.markUsed(fileNameOf(image));
    return path;
  }

  /** Fetches a blob that must not stay in the cache, for as long as `use` takes. */
  async lendSecret(
    image: NonNullable<ImageUser['image']>,
    signal: AbortSignal,
    use: (path: string) => Promise<void>,
  ): Promise<void> {
    const folder = tempPathOf(join(this.folder, 'secret'));
    await files.makeFolder(folder);
    try {
      await use(await new ImageCache(folder, this.options.fetchImage).ensure(image, signal));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Keeps their images from eviction during the work. */
  async holding<T>(users: readonly ImageUser[], work: () => Promise<T>): Promise<T> {
    const names = namesOf(users);
    this.holds.add(names);
    try {
      return await work();
    } finally {
      this.holds.delete(names);
      for (const name of names) this.lateHolds?.add(name);
    }
  }

  /** Removes the least recently used, if need be. It keeps the images of `live`, and those that `inUse` names. */
  async evict(live: readonly ImageUser[], inUse: () => Promise<string[]>): Promise<void> {
    if (this.lateHolds) return;
    const lateHolds = (this.lateHolds = new Set<string>());
    try {
      const running = new Set(namesOf(live));
      for (const name of running) await this.cache.markUsed(name);
      const { maxMiB, minFreeMiB } = this.options.cache ?? DEFAULT_CACHE;
      const [cached, freeBytes] = [await this.cache.list(), await files.freeBytes(this.folder)];
      const totalBytes = cached.reduce((sum, { bytes }) => sum + bytes, 0);
      let excessBytes = Math.max(totalBytes - maxMiB * MIB, minFreeMiB * MIB - freeBytes);
      if (excessBytes <= 0) return;
      const needed = new Set([...running, ...(await inUse())]);
      for (const { name, bytes } of cached.sort((a, b) => a.usedAt - b.usedAt)) {
        if (needed.has(name) || excessBytes <= 0) continue;
        excessBytes -= bytes;
        if (lateHolds.has(name) || [...this.holds].flat().includes(name)) continue;
        await this.cache.remove(name);
        this.options.logger.info({ image: name }, 'evicted an image');
      }
    } finally {
      this.lateHolds = undefined;
    }
  }
}
