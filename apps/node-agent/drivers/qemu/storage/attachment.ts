import { backingAt } from './qemu-img';

export type Attachment = Readonly<{ name: string; path: string; image: string | null }>;

export const nodeOf = (index: number): string => `disk${index}`;

/** The node below a disk's, by which a running guest says which file that disk is. */
export const fileNodeOf = (node: string): string => `${node}-file`;

/** QEMU's arguments for a guest's disks, of which it boots the first. */
export function diskArguments(disks: readonly Attachment[]): string[] {
  return disks.flatMap(({ name, path, image }, index) => {
    const node = nodeOf(index);
    const file = { driver: 'file', 'node-name': fileNodeOf(node), filename: path, discard: 'unmap' };
    const blockdev = { driver: 'qcow2', 'node-name': node, discard: 'unmap', file, backing: backingAt(image) };
    const device = [
      'virtio-blk-pci',
      `drive=${node}`,
      // A comma would start the next option, unless it is doubled.
      `serial=${name.replaceAll(',', ',,')}`,
      // A write that finds no space pauses the guest, and is tried again when it goes on.
      'werror=enospc',
      ...(index === 0 ? ['bootindex=1'] : []),
    ];
    return ['-blockdev', JSON.stringify(blockdev), '-device', device.join(',')];
  });
}
