import { join } from 'node:path';
import { diskIdSchema } from '#libs/control';
import type { Jail } from '#libs/jail';
import { Failure, type Logger, orIfAbsent } from '#libs/runtime';
import { abandonShared, declareShared, files } from '../../../system/files';
import type { DiskAddress, Pool, SideFile, Space } from '../pool';
import { DirDisk } from './dir-disk';
import { SpaceGauge } from './free-space';
import type { DiskFolder } from './layers';

export const disksIn = (dir: string): string => join(dir, 'disks');

/** For a process that has no `Storage`. `dir` is the folder of a pool. */
export const consoleLogIn = (dir: string, rootDisk: string): string => join(disksIn(dir), `${rootDisk}.console`);

export type DirOptions = Readonly<{
  dir: string;
  isShared: boolean;
  /** For any but the host's own folder, since that may hang or be unmounted. `title` names it in a fault. */
  mount?: Readonly<{ title: string; findFault(): Promise<string | undefined>; folderId?(): string | undefined }>;
  jail: Jail;
  logger: Logger;
}>;

function checked(id: string): string {
  if (!diskIdSchema.safeParse(id).success) throw new Failure(`${JSON.stringify(id)} is not the id of a disk.`);
  return id;
}

/**
 * qcow2 files in a folder. Every file that belongs to a disk lies beside it, named `ID.something`, so it follows a
 * shared disk from host to host and is purged with it.
 */
export class DirPool implements Pool {
  readonly kind = 'dir';
  private readonly home: DiskFolder;
  private readonly gauge: SpaceGauge;

  constructor(private readonly options: DirOptions) {
    const { dir, isShared, mount, jail, logger } = options;
    if (mount) declareShared(dir);
    this.home = { path: disksIn(dir), isShared, jail, logger };
    this.gauge = new SpaceGauge(this.home.path, logger, async () => mount?.findFault());
  }

  get fault(): string | undefined {
    const { mount } = this.options;
    return mount && this.gauge.fault ? `${mount.title} ${this.gauge.fault}` : undefined;
  }

  get folderId(): string | undefined {
    return this.options.mount?.folderId?.();
  }

  async refresh(): Promise<void> {
    const { dir, isShared, mount } = this.options;
    const fault = await mount?.findFault();
    if (mount && fault) throw new Failure(`On this host, ${mount.title} ${fault}.`);
    if (isShared) for (const folder of [dir, this.home.path]) await files.refresh(folder);
  }

  disk({ id }: DiskAddress): DirDisk {
    return new DirDisk(this.home, checked(id));
  }

  async list(): Promise<DiskAddress[]> {
    const names = await orIfAbsent([], files.list(this.home.path));
    const ids = names.flatMap((name) => /^([\w-]{1,128})\.(?:qcow2|layers)$/.exec(name)?.[1] ?? []);
    return [...new Set(ids)].map((id) => ({ id }));
  }

  fileOf(id: string, kind: SideFile): string {
    return join(this.home.path, `${checked(id)}.${kind}`);
  }

  space(): Promise<Space> {
    return this.gauge.space();
  }

  /** A shared disk keeps none, as it may next run on any host. Nor does one that cannot be read just now. */
  async imagesInUse(): Promise<string[]> {
    const images: string[] = [];
    for (const address of this.home.isShared || this.fault ? [] : await this.list()) {
      const image = (
        await this.disk(address)
          .layers.find()
          .catch(() => undefined)
      )?.manifest.image;
      if (image) images.push(image);
    }
    return images;
  }

  async close(): Promise<void> {
    const { dir, mount } = this.options;
    if (mount && (await this.gauge.hangs())) abandonShared(dir);
  }
}
