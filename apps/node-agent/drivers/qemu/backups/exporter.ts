// What the ways of serving a job's disks have in common.
import { randomBytes } from 'node:crypto';
import type { DiskExport, DiskSpec, JobOrder } from '#libs/control';
import { logFailure, type Logger } from '#libs/runtime';
import type { Changes, Disks, LiveGuest } from '../../../storage';
import { isAmong, type ScratchSpace, tagOf } from '../../../storage/backups';
import type { ExportRequest } from '../../driver';
import { serveDisks } from '../migration/mirrors';
import { installKey } from '../migration/stream';
import type { Monitor } from '../monitor';

/** `folder` is for what lasts no longer than the agent. */
export type ExportHost = Readonly<{
  disks: Disks;
  scratch: ScratchSpace;
  folder: string;
  address: string;
  logger: Logger;
}>;

/** Makes one export at a time. */
export interface Exporter {
  /** Comes before the first export. */
  prepare(signal: AbortSignal): Promise<void>;
  open(request: ExportRequest, signal: AbortSignal): Promise<DiskExport>;
  /** Rejects with the cause, if the export has broken. */
  check(): Promise<void>;
  /** Takes down whatever there is of an export, even of one that failed to open. */
  close(): Promise<void>;
}

/** The disks of one answer share this much of a message, and leave the rest to the files. */
const MAX_BLOCKS_CHARACTERS = 256 << 10;

export const nodeOfExport = (index: number): string => `bk${index}`;

/** Has a QEMU serve the job's disks, with a fresh key. `folder` is the one that it runs in. */
export async function listen(
  { monitor, folder }: Readonly<{ monitor: Monitor; folder: string }>,
  address: string,
  order: JobOrder,
  found: readonly Changes[],
): Promise<DiskExport> {
  const disks = order.disks.map(({ name }, index) => ({ name, export: name, changes: found[index] ?? null }));
  const served = disks.map(({ name, changes }, index) => ({
    name,
    node: nodeOfExport(index),
    isReadOnly: order.kind === 'backup',
    bitmap: changes && 'bitmap' in changes ? changes.bitmap : undefined,
  }));
  const key = randomBytes(32).toString('hex');
  await installKey(monitor, folder, key, 'server');
  return { address, key, port: await serveDisks(monitor, served, address), disks };
}

type Instant = Readonly<{ checkpoint: string; live?: LiveGuest; signal: AbortSignal }>;

/** For each disk. What cannot be found out is unknown, and that disk is then read whole. */
export async function changesOf(
  { disks, logger }: ExportHost,
  specs: readonly DiskSpec[],
  { since = {} }: ExportRequest,
  { checkpoint, live, signal }: Instant,
): Promise<Changes[]> {
  const find = async (spec: DiskSpec): Promise<Changes> => {
    const earlier = Object.hasOwn(since, spec.name) ? since[spec.name] : undefined;
    if (earlier === undefined) return null;
    const { checkpoints } = disks.diskOf(spec);
    const changes = await checkpoints.changes(tagOf(earlier, spec.name), tagOf(checkpoint, spec.name), live, signal);
    const isTooLong = changes && 'blocks' in changes && changes.blocks.length > MAX_BLOCKS_CHARACTERS / specs.length;
    return isTooLong ? null : changes;
  };
  const warn = logFailure(logger, 'cannot tell what has changed on a disk');
  const found: Changes[] = [];
  for (const spec of specs) found.push((await find(spec).catch(warn)) ?? null);
  signal.throwIfAborted();
  return found;
}

export async function dropUnlisted(disks: Disks, order: JobOrder, live?: LiveGuest): Promise<void> {
  const listed = new Map(Object.entries(order.checkpoints ?? {}));
  for (const spec of order.disks) {
    const disk = disks.diskOf(spec);
    if (await disk.exists()) await disk.checkpoints.keepOnly((tag) => isAmong(tag, listed.get(spec.name) ?? []), live);
  }
}
