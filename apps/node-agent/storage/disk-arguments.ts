import { hash } from 'node:crypto';
import type { DiskBus } from '#libs/instance-fields';
import type { PassFile } from '#libs/jail';
import type { Backing } from './feeds/disk-feed';
import { qemuArgumentsOf } from './opening';
import type { Disk } from './pools/pool';

/** One that `isCopy` is filled by a migration. */
export type Attachment = Readonly<{
  name: string;
  disk: Disk;
  image: string | null;
  isCopy?: boolean;
  /** Its place in the boot order, if it has one. */
  bootIndex?: number | undefined;
  backing?: Backing | undefined;
}>;

/** A migration's source has to name the target's node, and may have its disks in another order. */
export const nodeOfCopy = (name: string): string => `c${hash('sha256', name).slice(0, 9)}`;

const nodeOf = (index: number): string => `disk${index}`;

const DRIVERS = { virtio: 'virtio-blk-pci', scsi: 'scsi-hd', sata: 'ide-hd' } as const;

/** The device by which a guest has a disk. */
export const deviceOptionsOf = (
  name: string,
  { isShared }: Disk,
  node: string,
  bus: DiskBus,
): Readonly<Record<string, string>> => ({
  driver: DRIVERS[bus],
  drive: node,
  serial: name,
  // A write that finds no space pauses the guest, and is tried again when it goes on. Shared storage has other words for
  // that too, as over a quota, and most of its other errors pass as well.
  werror: isShared ? 'stop' : 'enospc',
  // A guest that saw a read fail, as after its host lost the lock, would take its disk for damaged.
  ...(isShared && { rerror: 'stop' }),
  // QEMU 7.2 hangs for good if a pause, a snapshot or a migration finds a SATA disk amid a TRIM, so none is offered.
  ...(bus === 'sata' && { discard_granularity: '0' }),
});

/** QEMU's arguments for a guest's disks. */
export async function diskArguments(disks: readonly Attachment[], pass: PassFile, bus: DiskBus): Promise<string[]> {
  const args: string[] = [];
  for (const [index, { name, disk, image, isCopy, backing, bootIndex }] of disks.entries()) {
    const node = isCopy ? nodeOfCopy(name) : nodeOf(index);
    // What a guest reads from a backup is written to its disk, so a read too can find the pool full.
    const settings: Record<string, string> = {
      ...(backing && { rerror: 'enospc' }),
      ...deviceOptionsOf(name, disk, node, bus),
    };
    const { driver, ...options } = settings;
    // A comma would start the next option, unless it is doubled.
    const words = Object.entries(options).map(([key, value]) => `${key}=${value.replaceAll(',', ',,')}`);
    const device = [driver, ...words, ...(bootIndex ? [`bootindex=${bootIndex}`] : [])];
    const opening = await disk.open(node, image, pass);
    const blockdev = { ...opening.blockdev, ...(backing && { backing: backing.blockdev }) };
    args.push(...qemuArgumentsOf({ ...opening, blockdev }), '-device', device.join(','));
  }
  return args;
}
