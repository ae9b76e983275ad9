// A checkpoint in Ceph is a snapshot that users do not see. Ceph knows what differs between two of them.
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { BLOCK_BYTES } from '#libs/control';
import { pack } from '#libs/runtime';
import { isCheckpointTag } from '../../backups/checkpoint-tags';
import { type LiveGuest, requireNode } from '../../live-guest';
import type { Opening, Pass } from '../../opening';
import type { Changes, Checkpoints, Disk } from '../pool';
import type { LongWork } from './ceph-client';
import type { QemuAccess } from './qemu-access';
import type { RbdImage } from './rbd-image';

const HEADING = /^Offset\s+Length\s+Type\s*$/;
const EXTENT = /^(\d+)\s+(\d+)\s+(data|zero)\s*$/;

/** Sets the bit of each block that `rbd diff` names. Says whether it understood every line. */
async function markBlocks(output: Readable, blocks: Buffer): Promise<boolean> {
  let isUnderstood = true;
  for await (const line of createInterface(output)) {
    const [, offset, length] = EXTENT.exec(line) ?? [];
    if (offset === undefined) {
      isUnderstood &&= line === '' || HEADING.test(line);
      continue;
    }
    const end = Math.min(Math.ceil((Number(offset) + Number(length)) / BLOCK_BYTES), 8 * blocks.length);
    for (let block = Math.floor(Number(offset) / BLOCK_BYTES); block < end; block++)
      blocks.writeUInt8(blocks.readUInt8(block >> 3) | (1 << (block & 7)), block >> 3);
  }
  return isUnderstood;
}

export class RbdCheckpoints implements Checkpoints {
  readonly holdData = true;

  constructor(
    private readonly disk: Disk,
    private readonly image: RbdImage,
    private readonly access: QemuAccess,
  ) {}

  async keepOnly(isKept: (tag: string) => boolean): Promise<void> {
    for (const tag of await this.image.tags()) {
      if (isCheckpointTag(tag) && !isKept(tag)) await this.disk.deleteSnapshot(tag);
    }
  }

  take(tag: string): Promise<void> {
    return this.disk.takeSnapshot(tag);
  }

  async stage(tag: string, guest: LiveGuest): Promise<object> {
    const device = await requireNode(this.disk, guest);
    return { type: 'blockdev-snapshot-internal-sync', data: { device, name: tag } };
  }

  /**
   * Ceph has two answers: from its map of objects, and from the objects themselves. The first can be stale, and the second
   * can miss a discard that hides what a clone's parent holds. So a block counts if either names it.
   */
  async changes(since: string, until: string, _guest?: LiveGuest, signal?: AbortSignal): Promise<Changes> {
    const { image } = this;
    if (!(await image.tags()).includes(since)) return null;
    const { size } = await image.info();
    const blocks = Buffer.alloc(Math.ceil(size / BLOCK_BYTES / 8));
    const long: LongWork = { location: image.spec, doing: 'finding what has changed', bytes: size };
    for (const how of [['--whole-object'], []]) {
      let reading = Promise.resolve(false);
      const pipeTo = (output: Readable): void => void (reading = markBlocks(output, blocks).catch(() => false));
      await image.rbd(['diff', ...how, `--from-snap=${since}`, `${image.spec}@${until}`], { long, signal, pipeTo });
      if (!(await reading)) return null;
    }
    return { blocks: pack(blocks) };
  }

  open(tag: string, node: string, _image: string | null, pass: Pass): Promise<Opening> {
    return this.access.open(this.image, node, pass, tag);
  }
}
