// Opens one layer of packing. A member is unpacked only when it is first asked for, and one that lies plain in its
// archive is never copied.
import { BadImage, blaming, MIB, NotADisk, SECTOR_BYTES, type Slice, type Tools } from './disk';
import { withoutPackerSuffix } from './names';
import { decompress, leastBytesOf, type Packer, packerOf, statedBytesOfZstd } from './packed';
import { OR_SAY_SO } from './raw';
import { chunksOf, partOf, readStart, withSource } from './source';
import { Budget, SparseFile, type UnpackLimits } from './sparse-file';
import { isTar, listTar, type TarEntry } from './tar';
import { isZip, listZip, METHOD, unzip, type ZipEntry } from './zip';

/** As in a zip of an OVA with gzipped disks, with one to spare. */
const MAX_DEPTH = 4;
const MAX_NAME_LENGTH = 1024;

/** No disk, and no archive, begins with this many. A file that is built to fill a disk or a CPU does. */
const MAX_LEADING_ZEROS = 256 * MIB;

export type Member = Readonly<{
  /** With the names of the archives that it lies in, as in `web.ova/disk1.vmdk`. */
  name: string;
  sizeBytes: number;
  /** Its place among the files given, and then in each layer of packing. */
  position: readonly number[];
  inArchive: boolean;
  load(): Promise<Slice>;
}>;

export type UnpackProgress = Readonly<{ doing: string; doneBytes: number; totalBytes: number }>;

export type UnpackOptions = Tools & Readonly<{ limits: UnpackLimits; onProgress?: (progress: UnpackProgress) => void }>;

function memberIn(archive: Member, index: number, path: string, sizeBytes: number, load: () => Promise<Slice>): Member {
  const name = `${archive.name}/${path.slice(-MAX_NAME_LENGTH).replace(/^(\.?\/)+/, '')}`;
  let loading: Promise<Slice> | undefined;
  return {
    name,
    sizeBytes,
    position: [...archive.position, index],
    inArchive: true,
    load: () => (loading ??= blaming(name, load())),
  };
}

export class Unpacker {
  private readonly budget: Budget;

  constructor(private readonly options: UnpackOptions) {
    this.budget = new Budget(options.limits);
  }

  /** Gives `undefined` if it is not packed. `mayBeBlank` if something says that it is a disk, whatever it holds. */
  async open(member: Member, mayBeBlank: boolean): Promise<Member[] | undefined> {
    const file = await member.load();
    const head = await readStart(file, SECTOR_BYTES);
    const packer = packerOf(head);
    if (!packer && !isZip(head) && !isTar(head)) return undefined;
    if (member.position.length > MAX_DEPTH) throw new BadImage(`is packed over ${MAX_DEPTH} times. Unpack it first`);
    if (packer && !isTar(head)) {
      const plain = await this.decompress(packer, file, member.name, mayBeBlank);
      const [name, position] = [withoutPackerSuffix(member.name), [...member.position, 0]];
      return [{ ...member, name, position, sizeBytes: plain.sizeBytes, load: () => Promise.resolve(plain) }];
    }
    if (isZip(head))
      return (await listZip(file)).map((entry, index) =>
        memberIn(member, index, entry.name, entry.sizeBytes, () => this.fromZip(file, entry, member.name)),
      );
    return (await withSource(file, listTar, this.options.signal)).map((entry, index) =>
      memberIn(member, index, entry.name, (entry.sparse ?? entry).sizeBytes, () =>
        this.fromTar(file, entry, member.name),
      ),
    );
  }

  /** Makes one file of several. */
  join(parts: readonly Slice[], name: string): Promise<Slice> {
    return this.make(0, async (plain) => {
      for (const part of parts) for await (const chunk of this.read(part, name)) await plain.write(chunk);
    });
  }

  zeros(sizeBytes: number): Promise<Slice> {
    return this.make(sizeBytes, (plain) => plain.skipTo(sizeBytes));
  }

  private async decompress(packer: Packer, file: Slice, name: string, mayBeBlank: boolean): Promise<Slice> {
    const sizeBytes = packer === 'zstd' ? await statedBytesOfZstd(file, this.options) : undefined;
    // zstd is several times as fast as a pipe. It may write by itself only if there is room for all that it could write.
    if (sizeBytes !== undefined && this.budget.hasRoomFor(sizeBytes)) {
      const write = (descriptor: number): Promise<void> =>
        decompress(packer, this.read(file, name), { descriptor, sizeBytes }, this.options);
      return this.make(sizeBytes, (plain) => plain.fillBy(sizeBytes, write));
    }
    return this.make(sizeBytes ?? (await leastBytesOf(packer, file, this.options)), (plain) => {
      const write = (chunk: Buffer): Promise<void> => {
        if (mayBeBlank || plain.hasData || plain.sizeBytes <= MAX_LEADING_ZEROS + MIB) return plain.write(chunk);
        throw new NotADisk(`is not a disk image: it begins with ${MAX_LEADING_ZEROS / MIB} MiB of zeros. ${OR_SAY_SO}`);
      };
      return decompress(packer, this.read(file, name), write, this.options);
    });
  }

  private async fromTar(tar: Slice, { start, sizeBytes, sparse }: TarEntry, name: string): Promise<Slice> {
    const data = partOf(tar, start, sizeBytes);
    if (!sparse) return data;
    return this.make(sparse.sizeBytes, async (plain) => {
      const chunks = this.read(data, name);
      let rest: Buffer = Buffer.alloc(0);
      try {
        for (const { offset, length } of sparse.pieces) {
          await plain.skipTo(offset);
          while (plain.sizeBytes < offset + length) {
            if (rest.length === 0) rest = await nextOf(chunks);
            const taken = rest.subarray(0, offset + length - plain.sizeBytes);
            rest = rest.subarray(taken.length);
            await plain.write(taken);
          }
        }
      } finally {
        await chunks.return(undefined);
      }
      await plain.skipTo(sparse.sizeBytes);
    });
  }

  private async fromZip(zip: Slice, entry: ZipEntry, name: string): Promise<Slice> {
    const wrongSize = (): BadImage => new BadImage('is damaged: it does not have the size that its zip file says');
    const { packed, sizeBytes } = entry;
    // QEMU finds the holes in a window on a file only to the sector.
    const isAligned = packed.offset % SECTOR_BYTES === 0 && packed.sizeBytes % SECTOR_BYTES === 0;
    if (entry.method === METHOD.stored && !entry.isEncrypted && isAligned) return packed;
    return this.make(sizeBytes, async (plain) => {
      const write = (chunk: Buffer): Promise<void> => {
        if (plain.sizeBytes + chunk.length > sizeBytes) throw wrongSize();
        this.options.onProgress?.({ doing: `unpacking ${name}`, doneBytes: plain.sizeBytes, totalBytes: sizeBytes });
        return plain.write(chunk);
      };
      await unzip(entry, zip, chunksOf(packed, this.options.signal), write, this.options);
      if (plain.sizeBytes !== sizeBytes) throw wrongSize();
    });
  }

  private async make(leastBytes: number, fill: (plain: SparseFile) => Promise<void>): Promise<Slice> {
    this.budget.requireSize(leastBytes);
    return SparseFile.make(this.options.draft(), this.budget, fill);
  }

  private async *read(file: Slice, name: string): AsyncGenerator<Buffer> {
    let doneBytes = 0;
    for await (const chunk of chunksOf(file, this.options.signal)) {
      this.options.onProgress?.({
        doing: `unpacking ${name}`,
        doneBytes: (doneBytes += chunk.length),
        totalBytes: file.sizeBytes,
      });
      yield chunk;
    }
  }
}

async function nextOf(chunks: AsyncIterator<Buffer, unknown>): Promise<Buffer> {
  const next = await chunks.next();
  if (next.done) throw new BadImage('has changed while it was read');
  return next.value;
}
