import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { Lend } from '../system/jail';
import { backingAt } from './qemu-img';

export type Attachment = Readonly<{ name: string; path: string; image: string | null; isShared: boolean }>;

export const nodeOf = (index: number): string => `disk${index}`;

/** The node below a disk's, by which a running guest says which file that disk is. A name holds 31 characters. */
export const fileNodeOf = (node: string, path: string): string =>
  `${node}-${createHash('sha256').update(basename(path)).digest('hex').slice(0, 20)}`;

/** QEMU's arguments for a guest's disks, of which it boots the first. */
export function diskArguments(disks: readonly Attachment[], lend: Lend): string[] {
  return disks.flatMap(({ name, path, image, isShared }, index) => {
    const node = nodeOf(index);
    const file = {
      driver: 'file',
      'node-name': fileNodeOf(node, path),
      filename: lend(path, 'write'),
      discard: 'unmap',
      // The host's cache would accept a write that the server refuses later, when it can no longer be tried again.
      cache: { direct: isShared },
    };
    const blockdev = {
      driver: 'qcow2',
      'node-name': node,
      discard: 'unmap',
      file,
      backing: backingAt(image && lend(image, 'read')),
    };
    const device = [
      'virtio-blk-pci',
      `drive=${node}`,
      // A comma would start the next option, unless it is doubled.
      `serial=${name.replaceAll(',', ',,')}`,
      // A write that finds no space pauses the guest, and is tried again when it goes on. Shared storage has other
      // words for that too, as over a quota, and most of its other errors pass as well.
      `werror=${isShared ? 'stop' : 'enospc'}`,
      ...(index === 0 ? ['bootindex=1'] : []),
    ];
    return ['-blockdev', JSON.stringify(blockdev), '-device', device.join(',')];
  });
}
