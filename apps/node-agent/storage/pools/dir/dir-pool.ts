import { basename, join } from 'node:path';
import { diskIdSchema } from '#libs/control';
import { Failure, type Logger, orIfAbsent } from '#libs/runtime';
import { storageIdOf } from '#libs/slot';
import { abandonShared, declareShared, files } from '../../../system/files';
import type { Jail } from '../../../system/jail';
import { layoutOf } from '../../qemu-img';
import { openFolder } from '../../temp-files';
import type { Disk, DiskAddress, Pool, Space } from '../pool';
import { SpaceGauge } from './free-space';
import { Qcow2Disk } from './qcow2-disk';

const disksIn = (dir: string): string => join(dir, 'disks');

/** For a process that has no `Storage`. `dir` is a host's own folder, or the shared one. */
export const consoleLogIn = (dir: string, rootDisk: string): string => join(disksIn(dir), `${rootDisk}.console`);

/** An id that cannot be read says nothing: a host that takes no `ha` guests may have no right to it. */
async function mountFaultOf(dir: string, expected: string | undefined): Promise<string | undefined> {
  if (expected === undefined) return undefined;
  const found = await storageIdOf(dir, files.readDirect).catch(() => expected);
  if (found === expected) return undefined;
  return found === undefined
    ? "is not mounted, or is not the cluster's (it has no fencing/storage-id)"
    : `is another cluster's (its fencing/storage-id does not hold ${expected})`;
}

/**
 * qcow2 files in a folder. Every file that belongs to a disk lies beside it, named `ID.something`, so it follows a
 * shared disk from host to host and is purged with it.
 */
export class DirPool implements Pool {
  readonly kind = 'dir';

  private constructor(
    private readonly dir: string,
    private readonly isShared: boolean,
    private readonly jail: Jail,
    private readonly gauge: SpaceGauge,
    private readonly findMountFault: () => Promise<string | undefined>,
  ) {}

  static async open(
    dir: string,
    isShared: boolean,
    jail: Jail,
    logger: Logger,
    storageId?: () => Promise<string | undefined>,
  ): Promise<DirPool> {
    if (isShared) declareShared(dir);
    else await openFolder(disksIn(dir));
    const findMountFault = async (): Promise<string | undefined> => mountFaultOf(dir, await storageId?.());
    return new DirPool(dir, isShared, jail, new SpaceGauge(disksIn(dir), logger, findMountFault), findMountFault);
  }

  get fault(): string | undefined {
    return this.isShared && this.gauge.fault ? `its shared folder ${this.dir} ${this.gauge.fault}` : undefined;
  }

  async refresh(): Promise<void> {
    const fault = await this.findMountFault();
    if (fault) throw new Failure(`On this host, its shared folder ${this.dir} ${fault}.`);
    if (this.isShared) for (const folder of [this.dir, disksIn(this.dir)]) await files.refresh(folder);
  }

  disk({ id }: DiskAddress): Disk {
    return new Qcow2Disk(this.fileOf(id, 'qcow2'), this.isShared, this.jail);
  }

  fileOf(id: string, extension: string): string {
    if (!diskIdSchema.safeParse(id).success) throw new Failure(`${JSON.stringify(id)} is not the id of a disk.`);
    return join(disksIn(this.dir), `${id}.${extension}`);
  }

  async list(): Promise<DiskAddress[]> {
    const names = await orIfAbsent([], files.list(disksIn(this.dir)));
    return names.filter((name) => name.endsWith('.qcow2')).map((name) => ({ id: basename(name, '.qcow2') }));
  }

  space(): Promise<Space> {
    return this.gauge.space();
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
    if (this.isShared && (await this.gauge.hangs())) abandonShared();
  }
}
