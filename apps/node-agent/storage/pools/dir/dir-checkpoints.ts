// A checkpoint in a folder is a persistent dirty bitmap. Only one in the top layer counts, and it is complete by itself.
//
// So a new top has none unless it is given copies, as after a snapshot and never after a revert or in a clone. And a
// layer loses its own before it is merged into, which is the only way for a frozen one to become the top.
import { addingBitmap, bitmapsOn, dropBitmaps, soundAmong } from '../../backups/live-bitmaps';
import type { LiveGuest } from '../../live-guest';
import type { Opening, Pass } from '../../opening';
import type { Changes, Checkpoints } from '../pool';
import { LayerBitmaps } from './layer-bitmaps';
import type { Layers } from './layers';
import { LiveLayers } from './live-layers';

export class DirCheckpoints implements Checkpoints {
  readonly holdData = false;

  constructor(private readonly layers: Layers) {}

  async keepOnly(isKept: (tag: string) => boolean, guest?: LiveGuest): Promise<void> {
    if (guest) await dropBitmaps(guest, await this.topIn(guest), isKept);
    else await (await this.top()).drop(isKept);
  }

  async take(tag: string): Promise<void> {
    await (await this.top()).add(tag);
  }

  async stage(tag: string, guest: LiveGuest): Promise<object> {
    return addingBitmap({ node: await this.topIn(guest), name: tag }, { persistent: true });
  }

  async changes(since: string, _until: string, guest?: LiveGuest): Promise<Changes> {
    const bitmaps = guest ? await bitmapsOn(guest, await this.topIn(guest)) : await (await this.top()).list();
    return soundAmong(bitmaps).includes(since) ? { bitmap: since } : null;
  }

  /** A reader that is killed leaves the bitmaps sound, since it never marks them as in use. */
  async open(_tag: string, node: string, image: string | null, pass: Pass): Promise<Opening> {
    const { objects, blockdev } = await this.layers.open(await this.layers.read(), node, image, pass);
    return { objects, blockdev: { ...blockdev, 'read-only': true } };
  }

  private async top(): Promise<LayerBitmaps> {
    const { manifest, pathOf } = await this.layers.readIdle();
    return new LayerBitmaps(pathOf(manifest.top), this.layers.home.jail);
  }

  private async topIn(guest: LiveGuest): Promise<string> {
    const live = new LiveLayers(this.layers, guest);
    return (await live.requireTop(await live.settle())).name;
  }
}
