// Finds the file systems of the first disk, and looks for a path in each, the likeliest root first.
import { Failure } from '#libs/runtime';
import { type Call, shown, wordsOf } from './calls';
import { type Device, isNamed, isSource, LVM, nameOf, parseDevices } from './devices';
import type { FstabEntry } from './fstab';
import { Mounts } from './mounts';
import { type Found, Tree } from './tree';

export class NoSuchFile extends Failure {}

/** `disk` is for messages. */
export type Query = Readonly<{ disk: string; path: string; partition?: string }>;

type Root = Readonly<{ tree: Tree; likeness: number }>;

/** What installers call the subvolume that holds the system, where they do not make it the default. */
const ROOT_SUBVOLUMES = ['@', 'root', '@rootfs', '@root', 'rootfs'];
/** Smaller than any file system: a boot loader's partition, or the one that holds logical ones. */
const TOO_SMALL_BYTES = 4 << 20;
const MAX_LISTED = 20;
const MAX_PATH_SHOWN = 1000;

async function listDevices(call: Call): Promise<Device[]> {
  const list = async (what: string): Promise<Device[]> => {
    const answer = await call(what);
    if (!answer.ok && answer.output !== '') throw new Failure(`Cannot list what the disks hold: ${wordsOf(answer)}`);
    return parseDevices(answer.output);
  };
  const partitions = await list('list_partitions');
  const hasLvm = partitions.some(({ type }) => type === LVM);
  const devices = [...partitions, ...(hasLvm ? await list('list_volumes') : [])];
  // A snapshot, or a copy on another disk, has the UUID of its original, and fstab means the original.
  return devices.sort((a, b) => +a.isSnapshot - +b.isSnapshot || +b.isSearched - +a.isSearched);
}

const mayHoldFiles = ({ type, bytes, hasPartitions, volume }: Device): boolean =>
  type === '' ? !!volume || (!hasPartitions && bytes > TOO_SMALL_BYTES) : type !== 'swap';

const likeliestFirst = (a: Root, b: Root): number =>
  b.likeness - a.likeness || b.tree.device.bytes - a.tree.device.bytes;

const listed = (items: readonly string[]): string =>
  items.slice(0, MAX_LISTED).join(', ') + (items.length > MAX_LISTED ? ` and ${items.length - MAX_LISTED} more` : '');

function choose(devices: readonly Device[], { disk, partition }: Query): Device[] {
  const onDisk = devices.filter(({ isSearched }) => isSearched);
  if (partition === undefined) {
    const hasVolumes = onDisk.some(({ volume }) => volume);
    // A snapshot holds older files, which must not pass for those of the backup's instant.
    return onDisk.filter((each) => (each.type === LVM ? !hasVolumes : !each.isSnapshot && mayHoldFiles(each)));
  }
  const named = onDisk.filter((device) => isNamed(device, partition));
  if (named.length > 0) return named;
  const has = listed(onDisk.filter(({ hasPartitions }) => !hasPartitions).map(nameOf)) || 'none';
  throw new NoSuchFile(`The disk ${shown(disk)} has no partition or volume ${shown(partition)}. It has: ${has}.`);
}

/** A file system is one tree, but btrfs may have its system in a subvolume. */
async function rootsOf(mounts: Mounts, device: Device, folder: string, isAlone: boolean): Promise<Root[]> {
  const keeps = ({ source }: FstabEntry): boolean => !isAlone || isSource(device, source);
  const open = async (at: string): Promise<Root> => {
    const tree = new Tree(mounts, device, at);
    return { tree, likeness: await tree.readFstab(keeps) };
  };
  const top = await open(folder);
  if (device.type !== 'btrfs' || top.likeness > 0) return [top];
  const roots = [top];
  for (const name of ROOT_SUBVOLUMES) {
    const mount = await mounts.mount(device, `subvol=${name}`);
    if ('folder' in mount) roots.push(await open(mount.folder));
  }
  return roots;
}

/** A read error ends the search, or else another file system's file could be taken for the one that is damaged. */
export async function search(call: Call, query: Query): Promise<Readonly<{ tree: Tree; found: Found }>> {
  const mounts = new Mounts(call, await listDevices(call));
  const roots: Root[] = [];
  const unread: string[] = [];
  for (const device of choose(mounts.devices, query)) {
    const mount = await mounts.mount(device);
    if ('fault' in mount) unread.push(device.type ? `${nameOf(device)}, as ${mount.fault}` : nameOf(device));
    else roots.push(...(await rootsOf(mounts, device, mount.folder, query.partition !== undefined)));
  }
  roots.sort(likeliestFirst);

  const reasons = new Set<string>();
  for (const { tree } of roots) {
    const found = await tree.find(query.path);
    if (found.kind !== 'missing') return { tree, found };
    if (found.reason) reasons.add(found.reason);
  }
  const seen = [...new Set(roots.map(({ tree }) => nameOf(tree.device)))];
  const sentences = [
    `There is no ${shown(query.path, MAX_PATH_SHOWN)} on the disk ${shown(query.disk)}`,
    reasons.size > 0 ? `: ${listed([...reasons])}. ` : '. ',
    seen.length > 0 ? `Looked in ${listed(seen)}.` : 'It has no file system that can be read.',
    unread.length > 0 ? ` Could not read ${listed(unread)}.` : '',
  ];
  throw new NoSuchFile(sentences.join(''));
}
