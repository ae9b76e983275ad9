import type { PassFile } from '#libs/jail';
import { qemuArgumentsOf } from './opening';
import type { Disk } from './pools/pool';

export type Attachment = Readonly<{ name: string; disk: Disk; image: string | null }>;

const nodeOf = (index: number): string => `disk${index}`;

/** The device by which a guest has a disk. */
export const deviceOptionsOf = (name: string, { isShared }: Disk, node: string): Readonly<Record<string, string>> => ({
  driver: 'virtio-blk-pci',
  drive: node,
  serial: name,
  // A write that finds no space pauses the guest, and is tried again when it goes on. Shared storage has other words for
  // that too, as over a quota, and most of its other errors pass as well.
  werror: isShared ? 'stop' : 'enospc',
  // A guest that saw a read fail, as after its host lost the lock, would take its disk for damaged.
  ...(isShared && { rerror: 'stop' }),
});

/** QEMU's arguments for a guest's disks, of which it boots the first. */
export async function diskArguments(disks: readonly Attachment[], pass: PassFile): Promise<string[]> {
  const args: string[] = [];
  for (const [index, { name, disk, image }] of disks.entries()) {
    const node = nodeOf(index);
    const { driver, ...options } = deviceOptionsOf(name, disk, node);
    // A comma would start the next option, unless it is doubled.
    const words = Object.entries(options).map(([key, value]) => `${key}=${value.replaceAll(',', ',,')}`);
    const device = [driver, ...words, ...(index === 0 ? ['bootindex=1'] : [])];
    args.push(...qemuArgumentsOf(await disk.open(node, image, pass)), '-device', device.join(','));
  }
  return args;
}
