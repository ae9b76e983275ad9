// Tells QEMU every driver and every file of a disk. Left to guess, it could take a raw disk's first sector for a header,
// or text for a VMDK descriptor, and open the files that those name.
import { writeFile } from 'node:fs/promises';
import type { PassFile } from '#libs/jail';
import { type DiskFormat, type DiskSource, roundUp, SECTOR_BYTES, type Slice } from './disk';
import { writeDescriptor } from './vmdk-descriptor';

type Node = Readonly<Record<string, unknown>>;

const DRIVERS: Partial<Record<DiskFormat, Node>> = {
  // For most makers QEMU would go by a geometry that falls short of the disk's end, where a GPT keeps its copy.
  vhd: { driver: 'vpc', force_size_calc: 'current_size' },
};

export const mayHaveBacking = (format: DiskFormat): boolean => ['qcow2', 'qcow', 'qed', 'vmdk'].includes(format);

const fileAt = (filename: string): Node => ({ driver: 'file', filename, locking: 'off' });

/** A tar pads each member to whole sectors with zeros, and QEMU does the same with a file. */
const windowOn = ({ offset, sizeBytes }: Slice): Node => ({
  driver: 'raw',
  offset,
  size: roundUp(sizeBytes, SECTOR_BYTES),
});

class Nodes {
  private readonly passed = new Map<string, string>();

  constructor(
    private readonly pass: PassFile,
    private readonly draft: () => string,
    private readonly logAccess: 'read' | 'write',
  ) {}

  async of(source: DiskSource): Promise<Node> {
    const { format, file, split, dataFile, backing } = source;
    if (format === 'raw') return this.window(file);
    return {
      ...(DRIVERS[format] ?? { driver: format }),
      ...(split ? await this.ofSplit(split) : { file: this.bytesOf(source) }),
      ...(dataFile ? { 'data-file': this.slice(dataFile) } : {}),
      ...(mayHaveBacking(format) ? { backing: backing ? await this.of(backing) : null } : {}),
    };
  }

  private async ofSplit({ ids, extents }: NonNullable<DiskSource['split']>): Promise<Node> {
    const descriptor = this.draft();
    const named = extents.map((extent) => ({ ...extent, path: this.nameOf(extent.file.path) }));
    await writeFile(descriptor, writeDescriptor(ids, named), { mode: 0o600 });
    // The descriptor gives each extent's file, and these options the rest.
    const options = extents.map(({ file }) => (file.offset === 0 ? { driver: 'file' } : windowOn(file)));
    return { file: fileAt(this.nameOf(descriptor)), extents: options };
  }

  private bytesOf({ file, replayed }: DiskSource): Node {
    if (!replayed) return this.slice(file);
    return { driver: 'qcow2', file: fileAt(this.pass(replayed, this.logAccess)), backing: this.window(file) };
  }

  private slice(slice: Slice): Node {
    return slice.offset === 0 ? fileAt(this.nameOf(slice.path)) : this.window(slice);
  }

  private window(slice: Slice): Node {
    return { ...windowOn(slice), file: fileAt(this.nameOf(slice.path)) };
  }

  private nameOf(path: string): string {
    const name = this.passed.get(path) ?? this.pass(path, 'read');
    this.passed.set(path, name);
    return name;
  }
}

export const nodeOf = (
  source: DiskSource,
  pass: PassFile,
  draft: () => string,
  logAccess: 'read' | 'write' = 'read',
): Promise<Node> => new Nodes(pass, draft, logAccess).of(source);

export const argumentOf = (node: Node): string => `json:${JSON.stringify(node)}`;

/** A disk as an argument of a confined `qemu-img`. `draft` gives a path to write a VMDK's descriptor to. */
export const sourceArgument = async (source: DiskSource, pass: PassFile, draft: () => string): Promise<string> =>
  argumentOf(await nodeOf(source, pass, draft));

export const slicesOf = ({ file, split, dataFile, backing }: DiskSource): Slice[] => [
  ...(split?.extents.map((extent) => extent.file) ?? [file]),
  ...(dataFile ? [dataFile] : []),
  ...(backing ? slicesOf(backing) : []),
];
