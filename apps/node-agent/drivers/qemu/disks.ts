import { randomUUID } from 'node:crypto';
import { chmod, link, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { diskIdSchema, type RunSpec } from '#libs/control';
import { codeOf, Failure, messageOf, runProgram, syncPath } from '#libs/runtime';
import { orIfAbsent } from './absence';

export type Disk = RunSpec['disks'][number];

const exists = async (path: string): Promise<boolean> => (await orIfAbsent(undefined, stat(path))) !== undefined;

/** QEMU locks the disks that it runs, which also shows a run on another host. */
const isLocked = (path: string): Promise<boolean> =>
  runProgram('qemu-img', ['info', '-f', 'qcow2', path]).then(
    () => false,
    (error: unknown) => /Failed to get .* lock/.test(messageOf(error)),
  );

/** The disks in a host's local and shared folders. Every file that belongs to a disk is named `ID.something`. */
export class Disks {
  private readonly folders: Readonly<Record<Disk['storage'], string | undefined>>;

  constructor(hostFolder: string, sharedFolder: string | undefined) {
    this.folders = { local: join(hostFolder, 'disks'), shared: sharedFolder && join(sharedFolder, 'disks') };
  }

  pathOf(disk: Disk): string {
    return `${this.stemOf(disk)}.qcow2`;
  }

  /** Beside the disk, so that it follows a shared disk from host to host. */
  consoleLogOf(disk: Disk): string {
    return `${this.stemOf(disk)}.console`;
  }

  /** The disk with this id, in each of the folders that has it. */
  async find(id: string): Promise<Disk[]> {
    const found: Disk[] = [];
    for (const disk of this.candidates(id)) if (await exists(this.pathOf(disk))) found.push(disk);
    return found;
  }

  async assertExists(disk: Disk): Promise<void> {
    const path = this.pathOf(disk);
    if (!(await exists(path))) throw new Failure(`Its disk is missing: ${path}`);
  }

  /** Makes an overlay on the image, unless the disk is there. */
  async ensure(disk: Disk, image: string): Promise<void> {
    const path = this.pathOf(disk);
    if (await exists(path)) return;
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const draft = `${path}.${randomUUID()}.draft`;
    try {
      await runProgram('qemu-img', ['create', '-q', '-f', 'qcow2', '-F', 'qcow2', '-b', image, draft]);
      await chmod(draft, 0o600);
      await syncPath(draft);
      // Unlike a rename, a link cannot replace a disk that another host has made and booted meanwhile.
      await link(draft, path).catch((error: unknown) => {
        if (codeOf(error) !== 'EEXIST') throw error;
      });
    } finally {
      await rm(draft, { force: true });
    }
    await syncPath(dirname(path));
  }

  async purge(id: string): Promise<void> {
    for (const disk of await this.find(id)) {
      if (await isLocked(this.pathOf(disk))) throw new Failure(`The disk ${id} is in use by another process.`);
    }
    for (const folder of this.candidates(id).map((disk) => dirname(this.pathOf(disk)))) {
      for (const name of await orIfAbsent([], readdir(folder))) {
        if (name.startsWith(`${id}.`)) await rm(join(folder, name), { force: true });
      }
    }
  }

  private candidates(id: string): Disk[] {
    return (['local', 'shared'] as const)
      .filter((storage) => this.folders[storage])
      .map((storage) => ({ id, storage }));
  }

  private stemOf({ id, storage }: Disk): string {
    const folder = this.folders[storage];
    if (!folder) throw new Failure('Its disk is on shared storage, and this host has none.');
    if (!diskIdSchema.safeParse(id).success) throw new Failure(`${JSON.stringify(id)} is not the id of a disk.`);
    return join(folder, id);
  }
}
