// The checkpoints in a qcow2 layer that no guest has open.
import { z } from 'zod';
import { BLOCK_BYTES } from '#libs/control';
import type { Jail } from '#libs/jail';
import { isCheckpointTag } from '../../backups/checkpoint-tags';
import { type Bitmap, soundAmong } from '../../backups/live-bitmaps';
import { diskArgument, qemuImg } from '../../qemu-img';
import { hasBitmaps } from './qcow2-tables';

const bitmapsSchema = z.array(z.object({ name: z.string(), flags: z.array(z.string()) })).default([]);

const infoSchema = z.object({ 'format-specific': z.object({ data: z.object({ bitmaps: bitmapsSchema }) }) });

export class LayerBitmaps {
  constructor(
    private readonly path: string,
    private readonly jail: Jail,
  ) {}

  async list(): Promise<Bitmap[]> {
    if (!(await hasBitmaps(this.path))) return [];
    const info = await qemuImg(this.jail, (pass) => ['info', '--output=json', diskArgument(pass(this.path, 'write'))]);
    const { bitmaps } = infoSchema.parse(JSON.parse(info))['format-specific'].data;
    return bitmaps
      .filter(({ name }) => isCheckpointTag(name))
      .map(({ name, flags }) => ({ name, isSound: flags.includes('auto') && !flags.includes('in-use') }));
  }

  /** With `from`, it starts as a copy of that layer's. */
  async add(name: string, from?: LayerBitmaps): Promise<void> {
    await qemuImg(this.jail, (pass) => [
      ...['bitmap', '--add', '-g', String(BLOCK_BYTES)],
      ...(from ? ['--merge', name, '-b', diskArgument(pass(from.path, 'write'))] : []),
      ...[diskArgument(pass(this.path, 'write')), name],
    ]);
  }

  /** Those that are not sound always go: QEMU resizes no file that has one. */
  async drop(isKept = (_name: string) => true): Promise<void> {
    for (const { name, isSound } of await this.list()) {
      if (isSound && isKept(name)) continue;
      await qemuImg(this.jail, (pass) => ['bitmap', '--remove', diskArgument(pass(this.path, 'write')), name]);
    }
  }

  dropAll(): Promise<void> {
    return this.drop(() => false);
  }

  /** The two layers read the same, and this one is not the top yet. If it cannot have them, the next backup reads all. */
  async copyFrom(other: LayerBitmaps): Promise<void> {
    try {
      for (const name of soundAmong(await other.list())) await this.add(name, other);
    } catch {
      // One that was made and not filled would hide writes.
      await this.dropAll();
    }
  }
}
