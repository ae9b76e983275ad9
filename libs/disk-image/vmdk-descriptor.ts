// The text that says which files a VMDK is made of. It may name any file, so QEMU never opens one from outside: it gets
// a descriptor that is written here, and names only files that it is passed.
import { BadImage, type ContentIds, type ExtentLayout, type Layer, MIB, SECTOR_BYTES } from './disk';

export const MAX_DESCRIPTOR_BYTES = MIB;

const NO_PARENT = 'ffffffff';
const EXTENT = /^\w+\s+(\d{1,15})\s+(\w+)(?:\s+"(.*)"(?:\s+(\d{1,15}))?)?/;

const TYPES: Readonly<Record<string, ExtentLayout['type']>> = {
  FLAT: 'FLAT',
  VMFS: 'FLAT',
  ZERO: 'FLAT',
  SPARSE: 'SPARSE',
  VMFSSPARSE: 'SPARSE',
  SESPARSE: 'SESPARSE',
};

export const isDescriptor = (head: Buffer): boolean =>
  /^[^\0]*(# Disk DescriptorFile|\ncreateType\s*=)/.test(`\n${head.toString('latin1')}`);

type Descriptor = Required<Pick<Layer, 'virtualBytes' | 'ids' | 'extents'>> &
  Pick<Layer, 'parent'> &
  Readonly<{ createType: string | undefined }>;

function extentOf(line: string): Descriptor['extents'][number] {
  const [, sectors, word = '', name, start = '0'] = EXTENT.exec(line) ?? [];
  if (/^VMFS(RDM|RAW)/i.test(word))
    throw new BadImage('refers to another file: it maps a device of its host. Clone it to a plain disk');
  const type = TYPES[word.toUpperCase()];
  if (!type || Number(sectors) === 0 || (name === undefined) !== (word.toUpperCase() === 'ZERO'))
    throw new BadImage('is damaged: its descriptor has an extent that makes no sense');
  return { type, sectors: Number(sectors), startSector: Number(start), name };
}

export function parseDescriptor(bytes: Buffer): Descriptor {
  const [text = ''] = bytes.toString().split('\0', 1);
  const lines = text.split(/[\r\n]+/).map((line) => line.trim());
  const get = (key: string): string | undefined => {
    const setting = new RegExp(`^${key}\\s*=\\s*"?([^"]*)`, 'i');
    return lines.map((line) => setting.exec(line)?.[1]).find(Boolean);
  };
  if (lines.some((line) => line.startsWith('encryption.')))
    throw new BadImage('is encrypted. Export it from VMware without encryption');
  const idOf = (key: string): string =>
    (/^[\da-f]{1,8}$/i.exec(get(key) ?? '')?.[0] ?? NO_PARENT).toLowerCase().padStart(8, '0');
  const [ids, hint] = [{ own: idOf('CID'), parent: idOf('parentCID') }, get('parentFileNameHint')];
  const extents = lines.filter((line) => /^(RW|RDONLY|NOACCESS)\s/.test(line)).map(extentOf);
  return {
    createType: get('createType'),
    virtualBytes: extents.reduce((sum, { sectors }) => sum + sectors * SECTOR_BYTES, 0),
    ids,
    extents,
    parent: hint !== undefined || ids.parent !== NO_PARENT ? { name: hint ?? '' } : undefined,
  };
}

/** The extents and the parent that a descriptor names, or nothing for any other file. */
export function vmdkReferences(bytes: Buffer): string[] {
  if (!isDescriptor(bytes.subarray(0, 4096))) return [];
  const { extents, parent } = parseDescriptor(bytes);
  return [...extents, parent].flatMap((each) => each?.name || []);
}

/** QEMU takes extents of any type under this `createType`. */
export function writeDescriptor(
  ids: ContentIds,
  extents: readonly (ExtentLayout & Readonly<{ path: string }>)[],
): string {
  const head = ['version=1', `CID=${ids.own}`, `parentCID=${ids.parent}`, 'createType="twoGbMaxExtentSparse"'];
  const lines = extents.map(
    ({ type, sectors, path, startSector }) =>
      `RW ${sectors} ${type} "${path}"${type === 'FLAT' ? ` ${startSector}` : ''}`,
  );
  return ['# Disk DescriptorFile', ...head, ...lines, ''].join('\n');
}
