import { basename, join } from 'node:path';
import { diskIdSchema } from '#libs/control';
import { Failure, type Logger, orIfAbsent } from '#libs/runtime';
import { abandonShared, declareShared, files } from '../../../system/files';
import type { Jail } from '../../../system/jail';
import { layoutOf } from '../../qemu-img';
import { openFolder } from '../../temp-files';
import type { Disk, Pool } from '../pool';
import { SpaceGauge } from './free-space';
import { Qcow2Disk } from './qcow2-disk';

const disksIn = (dir: string): string => join(dir, 'disks');

/** For a process that has no `Storage`. `dir` is a host's own folder, or the shared one. */
export const consoleLogIn = (dir: string, rootDisk: string): string => join(disksIn(dir), `${rootDisk}.console`);

/**
 * qcow2 files in a folder. Every file that belongs to a disk lies beside it, named `ID.something`, so it follows a
 * shared disk from host to host and is purged with it.
 */
export class DirPool implements Pool {
  private constructor(
    private readonly dir: string,
    private readonly isShared: boolean,
    private readonly jail: Jail,
    private readonly space: SpaceGauge,
  ) {}

  static async open(dir: string, isShared: boolean, jail: Jail, logger: Logger): Promise<DirPool> {
    if (isShared) declareShared(dir);
    else await openFolder(disksIn(dir));
    return new DirPool(dir, isShared, jail, new SpaceGauge(disksIn(dir), logger));
  }

  get fault(): string | undefined {
    return this.isShared && this.space.fault ? `its shared folder ${this.dir} ${this.space.fault}` : undefined;
  }

  disk(id: string): Disk {
    return new Qcow2Disk(this.fileOf(id, 'qcow2'), this.isShared, this.jail);
  }

  fileOf(id: string, extension: string): string {
    if (!diskIdSchema.safeParse(id).success) throw new Failure(`${JSON.stringify(id)} is not the id of a disk.`);
    return join(disksIn(this.dir), `${id}.${extension}`);
  }

  freeMiB(): Promise<number> {
    return this.space.freeMiB();
  }

  /** A shared disk keeps none, as it may next run on any host. */
  async imagesInUse(): Promise<string[]> {
    const images: string[] = [];
    for (const name of this.isShared ? [] : await files.list(disksIn(this.dir))) {
      if (!name.endsWith('.qcow2')) continue;
      const layout = await orIfAbsent(undefined, layoutOf(join(disksIn(this.dir), name)));
      if (layout?.backingFile) images.push(basename(layout.backingFile));
    }
    return images;
  }

  async close(): Promise<void> {
    if (this.isShared && (await this.space.hangs())) abandonShared();
  }
}
