// What a checkpoint is called on a disk, as a bitmap in a qcow2 file or as a snapshot in Ceph.
import { hash, randomBytes } from 'node:crypto';

/** No tag in an order has a dot. */
const PREFIX = 'backup.';

export const newCheckpoint = (): string => randomBytes(12).toString('hex');

/** The disks of one backup share a checkpoint. So the name is part of the tag, or two that swap names would be confused. */
export const tagOf = (checkpoint: string, diskName: string): string =>
  `${PREFIX}${checkpoint}.${hash('sha256', diskName).slice(0, 8)}`;

export const isCheckpointTag = (tag: string): boolean => tag.startsWith(PREFIX);

export const isAmong = (tag: string, checkpoints: readonly string[]): boolean =>
  checkpoints.some((checkpoint) => tag.startsWith(`${PREFIX}${checkpoint}.`));
