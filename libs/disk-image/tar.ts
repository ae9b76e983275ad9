// Lists a tar by its headers alone, so that a member can be read where it lies. Libraries read a tar as a stream, and
// none of them reads GNU's sparse members.
import { BadImage, MIB, readWhole, requireBytes, roundUp, SECTOR_BYTES, type Source } from './disk';

export const MAX_ENTRIES = 4096;

const MAX_EXTENDED_BYTES = MIB;
const MAX_PIECES = 2 ** 20;

export const tooManyEntries = (): BadImage =>
  new BadImage(`holds over ${MAX_ENTRIES} files, so it is no disk or machine`);

/** Where each run of a sparse member's data belongs. The runs lie one after another in the archive. */
export type Piece = Readonly<{ offset: number; length: number }>;

export type TarEntry = Readonly<{
  name: string;
  start: number;
  sizeBytes: number;
  sparse?: Readonly<{ sizeBytes: number; pieces: readonly Piece[] }>;
}>;

type Records = readonly (readonly [key: string, value: string])[];

const damaged = (): BadImage => new BadImage('is a tar file with a damaged header');

const textAt = (block: Buffer, at: number, length: number): string =>
  block.toString('utf8', at, at + length).replace(/\0[^]*/, '');

function checked(value: number): number {
  if (!Number.isSafeInteger(value) || value < 0) throw damaged();
  return value;
}

/** Octal, or from 8 GiB on binary. */
const numberAt = (block: Buffer, at: number): number =>
  checked(
    block[at] === 0x80 ? Number(block.readBigUInt64BE(at + 4)) : parseInt(textAt(block, at, 12).trim() || '0', 8),
  );

function hasRightSum(block: Buffer): boolean {
  const sum = block.reduce((total, byte, at) => total + (at >= 148 && at < 156 ? 0x20 : byte), 0);
  return parseInt(textAt(block, 148, 8).trim(), 8) === sum;
}

/** The oldest kind has no magic. */
export const isTar = (head: Buffer): boolean =>
  head.length >= SECTOR_BYTES &&
  (head.toString('latin1', 257, 262) === 'ustar' || hasRightSum(head.subarray(0, SECTOR_BYTES)));

function recordsOf(bytes: Buffer): Records {
  const records: [string, string][] = [];
  for (let at = 0; at < bytes.length;) {
    const length = parseInt(bytes.toString('latin1', at, at + 20));
    const [, key, value = ''] = /^\d+ ([^=]+)=([^]*)\n$/.exec(bytes.toString('utf8', at, at + length)) ?? [];
    if (key === undefined) throw damaged();
    records.push([key, value]);
    at += length;
  }
  return records;
}

const pairsOf = (numbers: readonly number[]): Piece[] =>
  Array.from({ length: numbers.length >> 1 }, (_, index) => ({
    offset: checked(numbers[2 * index] ?? NaN),
    length: checked(numbers[2 * index + 1] ?? NaN),
  }));

type SparseMap = Readonly<{ numbers: readonly number[]; mapBytes: number }>;

/** GNU's own kind has four pieces in its header, and more in blocks that follow it. */
async function mapInHeaders(source: Source, header: Buffer, start: number): Promise<SparseMap> {
  const numbers: number[] = [];
  let [fields, mapBytes] = [header.subarray(386, 483), 0];
  for (;;) {
    for (let at = 0; at + 12 < fields.length && fields[at] !== 0; at += 12) numbers.push(numberAt(fields, at));
    if (fields.at(-1) === 0) return { numbers, mapBytes };
    if (mapBytes > 24 * MAX_PIECES) throw damaged();
    fields = (await readWhole(source, start + mapBytes, SECTOR_BYTES, 'a header')).subarray(0, 505);
    mapBytes += SECTOR_BYTES;
  }
}

/** The pax kind, which bsdtar writes too, has a count and then the numbers, as lines ahead of the data. */
async function mapInData(source: Source, start: number): Promise<SparseMap> {
  const count = checked(parseInt((await source.read(start, 20)).toString('latin1')));
  if (count > MAX_PIECES) throw damaged();
  const lines = (await source.read(start, 20 + 36 * count)).toString('latin1').split('\n', 1 + 2 * count);
  if (lines.length <= 2 * count) throw damaged();
  return { numbers: lines.slice(1).map(Number), mapBytes: roundUp(lines.join('\n').length + 1, SECTOR_BYTES) };
}

function mapInRecords(records: Records): SparseMap {
  const lists = records.filter(([key]) => /^GNU\.sparse\.(map|offset|numbytes)$/.test(key));
  return { numbers: lists.flatMap(([, value]) => value.split(',').map(Number)), mapBytes: 0 };
}

function checkPieces({ sparse, sizeBytes }: TarEntry): void {
  let [end, total] = [0, 0];
  for (const { offset, length } of sparse?.pieces ?? []) {
    if (offset < end) throw damaged();
    [end, total] = [offset + length, total + length];
  }
  if (sparse && (end > sparse.sizeBytes || total > sizeBytes)) throw damaged();
}

async function entryOf(source: Source, header: Buffer, start: number, records: Records): Promise<TarEntry> {
  const extended = new Map(records);
  const prefix = header.toString('latin1', 257, 263) === 'ustar\0' ? textAt(header, 345, 155) : '';
  const name = extended.get('GNU.sparse.name') ?? extended.get('path') ?? `${prefix}/${textAt(header, 0, 100)}`;
  const sizeBytes = checked(Number(extended.get('size') ?? numberAt(header, 124)));
  if (textAt(header, 156, 1) === 'S') {
    const { numbers, mapBytes } = await mapInHeaders(source, header, start);
    return {
      name,
      start: start + mapBytes,
      sizeBytes,
      sparse: { sizeBytes: numberAt(header, 483), pieces: pairsOf(numbers) },
    };
  }
  const fullSize = extended.get('GNU.sparse.realsize') ?? extended.get('GNU.sparse.size');
  if (fullSize === undefined) return { name, start, sizeBytes };
  const { numbers, mapBytes } = extended.has('GNU.sparse.major')
    ? await mapInData(source, start)
    : mapInRecords(records);
  const sparse = { sizeBytes: checked(Number(fullSize)), pieces: pairsOf(numbers) };
  return { name, start: start + mapBytes, sizeBytes: checked(sizeBytes - mapBytes), sparse };
}

/** Its plain files. Links, devices and folders are left out, so that nothing can lead outside it. */
export async function listTar(source: Source): Promise<TarEntry[]> {
  const entries: TarEntry[] = [];
  let [records, pieces]: [Records, number] = [[], 0];
  for (let at = 0, count = 0; at < source.sizeBytes; count++) {
    const header = await readWhole(source, at, SECTOR_BYTES, 'a header');
    if (!header.some(Boolean)) break;
    if (!hasRightSum(header)) throw damaged();
    if (count > 2 * MAX_ENTRIES || entries.length >= MAX_ENTRIES) throw tooManyEntries();
    const type = textAt(header, 156, 1);
    const entry = await entryOf(source, header, at + SECTOR_BYTES, /[xL]/.test(type) ? [] : records);
    requireBytes(source, entry.start + entry.sizeBytes, 'a file in it');
    at = entry.start + roundUp(entry.sizeBytes, SECTOR_BYTES);
    if (/[xL]/.test(type)) {
      if (entry.sizeBytes > MAX_EXTENDED_BYTES) throw damaged();
      const bytes = await source.read(entry.start, entry.sizeBytes);
      records = type === 'x' ? recordsOf(bytes) : [['path', textAt(bytes, 0, bytes.length)]];
      continue;
    }
    records = [];
    if ((pieces += entry.sparse?.pieces.length ?? 0) > MAX_PIECES) throw damaged();
    checkPieces(entry);
    if (/^[07S]?$/.test(type)) entries.push(entry);
  }
  return entries;
}
