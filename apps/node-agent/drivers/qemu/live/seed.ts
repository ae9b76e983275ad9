// Tells a guest that runs of its NICs' addresses, for now and for a reboot from inside.
import { rm } from 'node:fs/promises';
import { z } from 'zod';
import type { RunSpec } from '#libs/control';
import { newNodeName } from '../disks/block-graph';
import type { QemuProcess } from '../guest/qemu-process';
import { seedVolume, writeSeed } from '../hardware/cloud-init-seed';

const drivesSchema = z.array(
  z.object({
    qdev: z.string().optional(),
    inserted: z.object({ drv: z.string(), 'node-name': z.string() }).optional(),
  }),
);

/** QEMU lists the folder when it opens it, so the disk gets a new node. The guest sees that when it next mounts it. */
export async function replaceSeed({ folder, monitor }: QemuProcess, spec: RunSpec): Promise<void> {
  const drives = drivesSchema.parse(await monitor.call('query-block'));
  const { qdev, inserted } = drives.find((drive) => drive.inserted?.drv === 'vvfat') ?? {};
  if (!qdev || !inserted) return;
  await rm(folder.file('seed'), { recursive: true, force: true });
  await writeSeed(folder.file('seed'), { ...folder.record, spec });
  const node = newNodeName();
  await monitor.call('blockdev-add', seedVolume(node));
  await monitor.call('qom-set', { path: qdev, property: 'drive', value: node });
  await monitor.callIfNeeded('blockdev-del', { 'node-name': inserted['node-name'] });
}
