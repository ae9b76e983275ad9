// A disk that is being made from another lies in `ID.incoming/`. One rename makes that `ID.layers/`, and another takes it
// away to be deleted. Of two hosts that try one each, only one finds the folder.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { codeOf, Failure, orIfAbsent } from '#libs/runtime';
import { files } from '../../../system/files';
import { copyFile, Meter } from '../../copy-file';
import type { Opening, Pass } from '../../opening';
import { virtualBytesOf } from '../../qemu-img';
import type { Disk, Draft } from '../pool';
import { LayerFolder } from './layer-folder';
import { type Layers, type Stack, stackIn } from './layers';
import { chainOf, type Manifest, singleLayer, withTop } from './manifest';

/** The layers of a disk in another folder, or on another host. `bytes` is the disk's size. */
export type LayerSource = Readonly<{
  manifest: Manifest;
  bytes: number;
  /** The length of each layer's file. */
  lengths: Readonly<Record<string, number>>;
  copy(layer: string, to: string, meter: Meter): Promise<void>;
}>;

export async function sourceOf({ manifest, pathOf }: Stack): Promise<LayerSource> {
  const lengths: Record<string, number> = {};
  for (const { name } of manifest.layers) lengths[name] = (await files.usage(pathOf(name))).length;
  const bytes = await virtualBytesOf(pathOf(manifest.top));
  return { manifest, bytes, lengths, copy: (layer, to, meter) => copyFile(pathOf(layer), to, meter) };
}

export class DirDraft implements Draft {
  private readonly folder = this.folderNamed(`${this.layers.id}.incoming`);

  /** `layersOf` gives nothing for a disk of another kind. */
  constructor(
    private readonly layers: Layers,
    private readonly layersOf: (disk: Disk) => Layers | undefined,
  ) {}

  async create(source: Disk, signal: AbortSignal): Promise<'top' | 'full'> {
    const layers = this.layersOf(source);
    if (layers) {
      await this.copy(
        await sourceOf(await layers.read()),
        'frozen',
        new Meter([source.location, this.layers.plain], signal),
      );
      return 'top';
    }
    const facts = await source.describe();
    if (!facts) throw new Failure(`Its disk is missing: ${source.location}`);
    await this.begin();
    await this.folder.write(0, singleLayer(await this.folder.addEmpty(facts.bytes), null));
    return 'full';
  }

  /** Makes it afresh. With `frozen`, its top is empty. */
  async copy(source: LayerSource, which: 'all' | 'frozen', meter: Meter): Promise<void> {
    const { merging, ...manifest } = source.manifest;
    const names = manifest.layers.map(({ name }) => name).filter((name) => which === 'all' || name !== manifest.top);
    meter.expect(names.reduce((sum, name) => sum + (source.lengths[name] ?? 0), 0));
    await this.begin();
    for (const name of names) await source.copy(name, this.folder.pathOf(name), meter);
    if (which === 'frozen') await this.folder.addEmpty(source.bytes, manifest.top);
    await this.folder.write(0, manifest);
  }

  /** Makes it afresh, as an empty top on links to `layer` and all below it. */
  async link({ manifest, pathOf }: Stack, layer: string): Promise<void> {
    await this.begin();
    for (const name of chainOf(manifest, layer)) await files.link(pathOf(name), this.folder.pathOf(name));
    const top = await this.folder.addEmpty(await virtualBytesOf(pathOf(layer)));
    await this.folder.write(0, withTop({ ...manifest, snapshots: [], merging: undefined }, top, layer));
  }

  async open(node: string, image: string | null, pass: Pass): Promise<Opening> {
    const found = await this.folder.read();
    if (!found) throw this.discarded();
    return this.layers.open(stackIn(this.folder, found), node, image, pass);
  }

  async publish(): Promise<void> {
    try {
      await files.rename(this.folder.path, this.layers.folder.path);
    } catch (error) {
      if (!(await this.layers.find())) throw codeOf(error) === 'ENOENT' ? this.discarded() : error;
    }
    await files.sync(this.layers.home.path);
  }

  async discard(): Promise<void> {
    const { id, home } = this.layers;
    const prefix = `${id}.discarded-`;
    await orIfAbsent(undefined, files.rename(this.folder.path, join(home.path, prefix + randomUUID())));
    const names = (await orIfAbsent([], files.list(home.path))).filter((name) => name.startsWith(prefix));
    if (names.length > 0) await files.sync(home.path);
    for (const name of names) await this.folderNamed(name).remove();
  }

  private async begin(): Promise<void> {
    await this.discard();
    await files.makeFolder(this.folder.path);
  }

  private folderNamed(name: string): LayerFolder {
    return new LayerFolder(join(this.layers.home.path, name), this.layers.home.jail);
  }

  private discarded(): Failure {
    return new Failure(`The draft of ${this.layers.plain} was discarded.`);
  }
}
