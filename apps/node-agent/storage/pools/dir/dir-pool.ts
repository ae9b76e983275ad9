import { basename, join } from 'node:path';
import { diskIdSchema, type DiskSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { Failure } from '#libs/runtime';
import { orIfAbsent } from '../../../system/missing-files';
import { files } from '../../../system/files';
import type { Jail } from '../../../system/jail';
import { exists, makeOnce } from '../../temp-files';
import { diskArgument, isInUse, layoutOf, qemuImg } from '../../qemu-img';

export type Place = Pick<DiskSpec, 'id' | 'storage'>;

type Extension = 'qcow2' | 'console' | 'vars' | 'memory';

const disksIn = (folder: string): string => join(folder, 'disks');

/** For one who has no `Disks`. `folder` is a host's own, or the shared one. */
export const consoleLogIn = (folder: string, rootDisk: string): string => join(disksIn(folder), `${rootDisk}.console`);

async function virtualBytesOf(path: string): Promise<number> {
  const layout = await layoutOf(path);
  if (!layout) throw new Failure(`${path} is damaged: it is not a qcow2 file.`);
  return layout.virtualBytes;
}

/**
 * The disks in a host's local and shared folders. Every file that belongs to a disk lies beside it, named
 * `ID.something`, so it follows a shared disk from host to host and is purged with it.
 */
export class Disks {
  readonly folders: Readonly<{ local: string; shared: string | undefined }>;

  constructor(
    hostFolder: string,
    sharedFolder: string | undefined,
    private readonly jail: Jail,
  ) {
    this.folders = { local: disksIn(hostFolder), shared: sharedFolder && disksIn(sharedFolder) };
  }

  pathOf({ id, storage }: Place, extension: Extension = 'qcow2'): string {
    if (!diskIdSchema.safeParse(id).success) throw new Failure(`${JSON.stringify(id)} is not the id of a disk.`);
    return join(this.folderOf(storage), `${id}.${extension}`);
  }

  /** The disk with this id, in whichever folder has it. */
  async find(id: string): Promise<Place | undefined> {
    for (const place of this.placesOf(id)) if (await exists(this.pathOf(place))) return place;
    return undefined;
  }

  async assertExists(disk: Place): Promise<void> {
    const path = this.pathOf(disk);
    if (!(await exists(path))) throw new Failure(`Its disk is missing: ${path}`);
  }

  /** Makes an overlay on the image, or a blank disk, unless the disk is there. */
  async make(disk: DiskSpec, image: string | null): Promise<void> {
    const bytes = Math.max((disk.sizeMiB ?? 0) * MIB, image === null ? 0 : await virtualBytesOf(image));
    if (bytes === 0) throw new Failure(`The disk ${disk.name} has neither an image nor a size.`);
    // With -u the image is only named in the header, and not opened.
    const backing = image === null ? [] : ['-u', '-F', 'qcow2', '-b', image];
    await makeOnce(this.pathOf(disk), (draft) =>
      qemuImg(this.jail, (lend) => ['create', '-q', '-f', 'qcow2', ...backing, lend(draft, 'create'), String(bytes)]),
    );
  }

  async grow(disk: DiskSpec): Promise<void> {
    const path = this.pathOf(disk);
    const bytes = (disk.sizeMiB ?? 0) * MIB;
    if (bytes <= (await virtualBytesOf(path))) return;
    await qemuImg(this.jail, (lend) => ['resize', '-q', diskArgument(lend(path, 'write')), String(bytes)]);
  }

  /** Local files go first, so that shared storage that hangs does not keep their space. */
  async purge(id: string): Promise<void> {
    for (const place of this.placesOf(id)) await this.remove([place]);
  }

  /** Deletes every file of these disks, or none if one is in use. */
  async remove(places: readonly Place[]): Promise<void> {
    for (const place of places) {
      const path = this.pathOf(place);
      if ((await exists(path)) && (await isInUse(this.jail, path))) {
        throw new Failure(`The disk ${place.id} is in use by another process.`);
      }
    }
    for (const { id, storage } of places) {
      const folder = this.folderOf(storage);
      for (const name of await orIfAbsent([], files.list(folder))) {
        if (name.startsWith(`${id}.`)) await files.remove(join(folder, name));
      }
    }
  }

  /** The file names of the images that local disks are overlays on. */
  async localImages(): Promise<string[]> {
    const images: string[] = [];
    for (const name of await files.list(this.folders.local)) {
      if (!name.endsWith('.qcow2')) continue;
      const layout = await orIfAbsent(undefined, layoutOf(join(this.folders.local, name)));
      if (layout?.backingFile) images.push(basename(layout.backingFile));
    }
    return images;
  }

  private placesOf(id: string): Place[] {
    return (['local', 'shared'] as const)
      .filter((storage) => this.folders[storage])
      .map((storage) => ({ id, storage }));
  }

  private folderOf(storage: Place['storage']): string {
    const folder = this.folders[storage];
    if (!folder) throw new Failure('Its disk is on shared storage, and this host has none.');
    return folder;
  }
}
