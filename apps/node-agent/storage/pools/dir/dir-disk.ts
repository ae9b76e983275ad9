import { join } from 'node:path';
import { Failure, messageOf, orIfAbsent } from '#libs/runtime';
import { files } from '../../../system/files';
import { type LiveGuest, requireNode } from '../../live-guest';
import { isLocked } from '../../locks';
import { imgArgumentsOf, type Opening, type Pass } from '../../opening';
import { diskArgument, qemuImg, virtualBytesOf } from '../../qemu-img';
import { exists, makeOnce, TEMP_SUFFIX } from '../../temp-files';
import type { Disk, DiskFacts, Snapshot } from '../pool';
import { DirCheckpoints } from './dir-checkpoints';
import { DirDraft } from './dir-draft';
import { spaceIn } from './free-space';
import { convertInner, hasInnerSnapshots, measureInner } from './inner-snapshots';
import { LayerBitmaps } from './layer-bitmaps';
import { type DiskFolder, Layers, type Stack } from './layers';
import { LiveLayers } from './live-layers';
import { chainOf, layerOf, ownLayersOf, parentOf, withoutTag, withTag, withTop } from './manifest';
import { tidyAtRest } from './merge';
import { innerSnapshotsOf, isEmpty } from './qcow2-tables';

/** Each layer costs a descriptor, and a step in every read that it does not answer. */
const MAX_DEPTH = 100;

const digestOf = (image: string | null): string | null =>
  image?.match(/^sha256-[0-9a-f]{64}(?=\.qcow2$)/)?.[0].replace('-', ':') ?? null;

const layersOf = (disk: Disk): Layers | undefined => (disk instanceof DirDisk ? disk.layers : undefined);

/** qcow2 layers on an image. A snapshot freezes the top one, and a clone links to those that are frozen. */
export class DirDisk implements Disk {
  readonly layers: Layers;
  readonly location: string;
  readonly isShared: boolean;
  readonly draft: DirDraft;
  readonly checkpoints: DirCheckpoints;

  constructor(
    private readonly home: DiskFolder,
    id: string,
  ) {
    this.layers = new Layers(home, id);
    this.location = this.layers.plain;
    this.isShared = home.isShared;
    this.draft = new DirDraft(this.layers, layersOf);
    this.checkpoints = new DirCheckpoints(this.layers);
  }

  async exists(): Promise<boolean> {
    return (await this.layers.find()) !== undefined;
  }

  async describe(): Promise<DiskFacts | undefined> {
    const stack = await this.layers.find();
    if (!stack) return undefined;
    const bytes = await virtualBytesOf(stack.pathOf(stack.manifest.top));
    return { bytes, digest: digestOf(stack.manifest.image), inUse: await isLocked(await this.layers.lockable(stack)) };
  }

  async create(bytes: number, image: string | null): Promise<void> {
    if (await this.exists()) return;
    // With -u the image is only named in the header, and not opened.
    const create = ['create', '-q', '-f', 'qcow2', ...(image === null ? [] : ['-u', '-F', 'qcow2', '-b', image])];
    await makeOnce(this.location, (temp) =>
      qemuImg(this.home.jail, (pass) => [...create, pass(temp, 'create'), String(bytes)]),
    );
  }

  async grow(bytes: number): Promise<void> {
    const { manifest, pathOf } = await this.layers.read();
    if (bytes <= (await virtualBytesOf(pathOf(manifest.top)))) return;
    await new LayerBitmaps(pathOf(manifest.top), this.home.jail).drop();
    await qemuImg(this.home.jail, async (pass) => [
      ...['resize', '-q', ...imgArgumentsOf(await this.open('disk', null, pass))],
      String(bytes),
    ]);
  }

  async remove(): Promise<void> {
    const { id, folder, plain } = this.layers;
    // A disk whose manifest is damaged can be deleted too.
    const paths = await this.lockedFiles().catch(() => folder.paths());
    if (await isLocked(paths)) throw new Failure(`The disk ${id} is in use by another process.`);
    await this.draft.discard();
    await files.release(plain);
    await folder.remove();
    for (const name of await orIfAbsent([], files.list(this.home.path))) {
      if (name.startsWith(`${id}.qcow2.`) && name.endsWith(TEMP_SUFFIX)) await files.remove(join(this.home.path, name));
    }
  }

  async renameFrom(id: string): Promise<void> {
    const former = new Layers(this.home, id);
    if (!(await former.find())) return;
    const { version } = await former.readIdle();
    if (version === 0) await former.folder.remove();
    else await former.sweep();
    if (version === 0) await files.rename(former.plain, this.layers.plain);
    else await files.rename(former.folder.path, this.layers.folder.path);
    await files.sync(this.home.path);
  }

  async freeBytes(): Promise<number> {
    return (await spaceIn(this.home.path)).freeBytes;
  }

  /** QEMU's lock keeps a fenced host out of a folder. */
  bar(): Promise<void> {
    return Promise.resolve();
  }

  clients(): Promise<string[]> {
    return Promise.resolve([]);
  }

  async lockedFiles(): Promise<string[]> {
    const stack = await this.layers.find();
    return stack ? this.layers.lockable(stack) : [];
  }

  async open(node: string, image: string | null, pass: Pass): Promise<Opening> {
    return this.layers.open(await this.layers.read(), node, image, pass);
  }

  async nodeIn(guest: LiveGuest): Promise<string | undefined> {
    const stack = await this.layers.find();
    return stack && (await new LiveLayers(this.layers, guest).top(stack))?.name;
  }

  async snapshots(guest?: LiveGuest): Promise<Snapshot[]> {
    const { version, manifest, pathOf } = await (guest ? this.settled(guest) : this.layers.read());
    if (version === 0) return measureInner(this.location);
    const snapshots: Snapshot[] = [];
    for (const { tag, layers } of ownLayersOf(manifest)) {
      const usages = await Promise.all(layers.map((layer) => files.usage(pathOf(layer))));
      snapshots.push({ tag, bytes: usages.reduce((sum, { usedBytes }) => sum + usedBytes, 0) });
    }
    return snapshots;
  }

  async takeSnapshot(tag: string, signal?: AbortSignal): Promise<void> {
    let stack = await this.atRest(signal);
    if (chainOf(stack.manifest).length >= MAX_DEPTH)
      stack = await tidyAtRest(this.layers, stack).then(() => this.atRest());
    const { manifest, pathOf } = stack;
    if (layerOf(manifest, tag) !== undefined) return;
    const [top, parent] = [pathOf(manifest.top), parentOf(manifest, manifest.top)];
    const bytes = await virtualBytesOf(top);
    // A template that is cloned again and again gets no deeper.
    if (parent !== null && (await isEmpty(top)) && bytes === (await virtualBytesOf(pathOf(parent)))) {
      await this.layers.change(stack, withTag(manifest, tag, parent));
      return;
    }
    const layer = await this.layers.addEmpty(bytes);
    const bitmaps = new LayerBitmaps(top, this.home.jail);
    // Once the layer is frozen, a bitmap that is not sound would keep a live merge from growing it.
    await bitmaps.drop();
    await new LayerBitmaps(this.layers.folder.pathOf(layer), this.home.jail).copyFrom(bitmaps);
    await this.layers.change(stack, withTag(withTop(manifest, layer, manifest.top), tag, manifest.top));
  }

  async stageSnapshot(tag: string, guest: LiveGuest): Promise<object[]> {
    const stack = await this.settled(guest);
    // Under a layer, the snapshots inside the file would be out of reach. So it gets one more of their kind.
    if (await hasInnerSnapshots(stack))
      return [{ type: 'blockdev-snapshot-internal-sync', data: { device: await requireNode(this, guest), name: tag } }];
    if (chainOf(stack.manifest).length >= MAX_DEPTH)
      throw new Failure(
        `Its disk has ${MAX_DEPTH} layers, which cannot be merged while it runs. Stop it, and try again.`,
      );
    return new LiveLayers(this.layers, guest).stage(stack, tag);
  }

  async applySnapshot(tag: string): Promise<void> {
    const stack = await this.atRest();
    const layer = this.requireTag(stack, tag);
    const top = await this.layers.addEmpty(await virtualBytesOf(stack.pathOf(layer)));
    await this.layers.change(stack, withTop(stack.manifest, top, layer));
  }

  async deleteSnapshot(tag: string, guest?: LiveGuest): Promise<void> {
    const { layers } = this;
    let stack = await (guest ? this.settled(guest) : this.idle());
    if (stack.version === 0) return this.deleteInner(tag, guest);
    if (layerOf(stack.manifest, tag) === undefined) await layers.sweep();
    else stack = await layers.change(stack, withoutTag(stack.manifest, tag));
    // The snapshot is gone either way, and the next deletion merges what this one could not.
    await (guest ? new LiveLayers(layers, guest).tidy(stack) : tidyAtRest(layers, stack)).catch((error: unknown) =>
      this.home.logger.warn({ disk: layers.id, cause: messageOf(error) }, 'cannot merge the layers of a disk'),
    );
  }

  async cloneFrom(source: Disk, tag: string): Promise<void> {
    if (await this.exists()) return;
    const stack = await layersOf(source)?.read();
    if (!stack) throw new Failure('A clone has to be in the pool of its source.');
    await this.draft.link(stack, this.requireTag(stack, tag));
    await this.draft.publish();
  }

  async prepareToCopy(guest: LiveGuest | undefined, signal: AbortSignal): Promise<void> {
    if (!guest) await this.atRest(signal);
    else await refuseInner(await this.settled(guest));
  }

  private settled(guest: LiveGuest): Promise<Stack> {
    return new LiveLayers(this.layers, guest).settle();
  }

  /** A merge that a guest's QEMU began has ended with that QEMU, and the manifest's layers read right either way. */
  private async idle(): Promise<Stack> {
    const stack = await this.layers.readIdle();
    return { ...stack, manifest: { ...stack.manifest, merging: undefined } };
  }

  private async atRest(signal?: AbortSignal): Promise<Stack> {
    return convertInner(this.layers, await this.idle(), signal);
  }

  private requireTag({ manifest }: Stack, tag: string): string {
    const layer = layerOf(manifest, tag);
    if (layer === undefined) throw new Failure(`${this.layers.id} does not have that snapshot.`);
    return layer;
  }

  private async deleteInner(tag: string, guest: LiveGuest | undefined): Promise<void> {
    if (await exists(this.layers.folder.path)) await this.layers.folder.remove();
    if (!(await innerSnapshotsOf(this.location)).some((snapshot) => snapshot.tag === tag)) return;
    if (guest) {
      await guest.qmp('blockdev-snapshot-delete-internal-sync', { device: await requireNode(this, guest), name: tag });
    } else {
      await qemuImg(this.home.jail, (pass) => ['snapshot', '-d', tag, diskArgument(pass(this.location, 'write'))]);
    }
  }
}

export async function refuseInner(stack: Stack): Promise<void> {
  if (await hasInnerSnapshots(stack))
    throw new Failure(
      'Its snapshots are in the format of drover 0.1.0. Stop the guest, and try again to convert them.',
    );
}
