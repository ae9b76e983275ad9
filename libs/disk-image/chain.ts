// Puts a disk together from its file and those that it refers to, all of which must be in the bundle.
import type { Bundle } from './bundle';
import {
  BadImage,
  blaming,
  type ContentIds,
  type DiskFormat,
  type DiskSource,
  FLATTEN,
  type Layer,
  requireBytes,
  roundUp,
  SECTOR_BYTES,
  type Slice,
  type Source,
} from './disk';
import { inspectLayer, type Stated } from './inspect';
import { LIKENESS } from './names';
import { mayHaveBacking } from './nodes';
import { replayLog } from './qemu-img';
import { partOf, withSource } from './source';
import type { Member } from './unpacker';
import { checkExtent } from './vmdk';

const MAX_LAYERS = 64;

/** The jail passes a program 1024 files. */
const MAX_FILES = 1000;

export type OpenedDisk = Readonly<{ format: DiskFormat; virtualBytes: number; source: DiskSource }>;

export type Parent = NonNullable<Layer['parent']>;

type Link = OpenedDisk & Readonly<{ ids: ContentIds | undefined }>;

export class MissingFile extends BadImage {}

class Chain {
  private readonly layers: Member[] = [];
  private files = 0;

  /** `parents` are those that a description gives, which count over the names in the files. */
  constructor(
    private readonly bundle: Bundle,
    private readonly parents: readonly Parent[],
  ) {}

  open(member: Member, stated: Stated): Promise<Link> {
    return blaming(member.name, this.link(member, stated));
  }

  private async link(member: Member, stated: Stated): Promise<Link> {
    const described = this.parents[this.layers.length];
    if (this.layers.push(member) > MAX_LAYERS) throw new BadImage(`is below a chain of over ${MAX_LAYERS} overlays`);
    const file = await member.load();
    const { format, virtualBytes, ids, ...layer } = await inspectLayer(file, stated, this.bundle.tools);
    const opened = { format, virtualBytes: roundUp(virtualBytes, SECTOR_BYTES), ids };
    if (layer.isFlat) return { ...opened, source: { format: 'raw', file: partOf(file, 0, virtualBytes) } };
    if (layer.hasLog) return { ...opened, source: await replayLog({ format, file }, this.bundle.tools) };
    const { extents, dataFile } = layer;
    const parent = layer.parent && mayHaveBacking(format) ? (described ?? layer.parent) : undefined;
    const source = {
      format,
      file,
      split: extents && ids && { ids, extents: await this.extents(member, extents) },
      dataFile:
        dataFile &&
        (await this.part(member, dataFile.name, 'data file', (data) =>
          requireBytes(data, dataFile.neededBytes, 'its data'),
        )),
      backing: parent && (await this.backing(member, parent, ids)),
    };
    return { ...opened, source };
  }

  private async backing(child: Member, { name, raw }: Parent, ids: ContentIds | undefined): Promise<DiskSource> {
    const member = await this.find(child, name, ids ? 'parent' : 'backing file');
    const parent = await this.open(member, ids ? 'vmdk' : raw ? 'raw' : 'header-or-raw');
    if (ids && ids.parent !== parent.ids?.own)
      throw new BadImage('does not fit its parent, which is another disk or has changed since the snapshot');
    const { source } = parent;
    if (source.format === 'raw' || source.split || source.file.offset === 0) return source;
    // Unless a backing node lies directly on a file, QEMU adds the name from the child's header to it, and then fails.
    return { ...source, file: await this.bundle.unpacker.join([source.file], member.name) };
  }

  private async extents(
    descriptor: Member,
    listed: NonNullable<Layer['extents']>,
  ): Promise<NonNullable<DiskSource['split']>['extents']> {
    const extents = [];
    for (const { name, ...layout } of listed) {
      if (++this.files > MAX_FILES) throw new BadImage(`is made of over ${MAX_FILES} files. Join them into one first`);
      const file =
        name === undefined
          ? await this.bundle.unpacker.zeros((layout.startSector + layout.sectors) * SECTOR_BYTES)
          : await this.part(descriptor, name, 'extent', (source) => checkExtent(source, layout));
      extents.push({ ...layout, file });
    }
    return extents;
  }

  private async part(
    from: Member,
    name: string,
    what: string,
    check: (source: Source) => void | Promise<void>,
  ): Promise<Slice> {
    const member = await this.find(from, name, what);
    const file = await member.load();
    await blaming(
      member.name,
      withSource(file, async (source) => check(source), this.bundle.tools.signal),
    );
    return file;
  }

  /** A file of the very name is taken as it is: a guest's data may well begin like an archive. */
  private async find(from: Member, name: string, what: string): Promise<Member> {
    const member = await this.bundle.find([name], from, LIKENESS.same, this.layers);
    if (member) this.bundle.used.add(member);
    if (member) return member;
    const missing = new MissingFile(`refers to another file, its ${what}, which was not given. ${FLATTEN}`);
    throw Object.assign(missing, { reference: name });
  }
}

export async function openDisk(
  bundle: Bundle,
  member: Member,
  stated: Stated,
  parents: readonly Parent[] = [],
): Promise<OpenedDisk> {
  const { format, virtualBytes, source } = await new Chain(bundle, parents).open(member, stated);
  return { format, virtualBytes, source };
}
