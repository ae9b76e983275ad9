// Finds the disks among files that nothing describes.
import { type Bundle, bySize } from './bundle';
import { MissingFile, openDisk, type OpenedDisk, type Parent } from './chain';
import { BadImage, NotADisk, SECTOR_BYTES } from './disk';
import type { Stated } from './inspect';
import type { Member } from './unpacker';

/** Each layer of a chain counts, since it is first taken for a disk. */
const MAX_DISKS = 256;

type FoundDisk = OpenedDisk & Readonly<{ member: Member }>;
type Refused = Readonly<{ member: Member; fault: BadImage }>;

/** `others` are no disks, and come largest first. */
type Findings = Readonly<{ disks: readonly FoundDisk[]; others: readonly Refused[] }>;

function byPosition({ member: a }: FoundDisk, { member: b }: FoundDisk): number {
  const at = a.position.findIndex((index, depth) => index !== b.position[depth]);
  return (a.position[at] ?? 0) - (b.position[at] ?? 0);
}

const saysRaw = (stated: Stated): boolean => stated === 'raw' || stated === 'header-or-raw';

/** That a disk is raw says nothing of the README beside it. */
const statedFor = ({ inArchive, sizeBytes }: Member, stated: Stated): Stated =>
  saysRaw(stated) && inArchive && sizeBytes % SECTOR_BYTES !== 0 ? undefined : stated;

/**
 * Unpacks them as far as they go. A file that another refers to is part of that one's disk. The smallest come first,
 * since those are the descriptors that say which the parts are.
 */
export async function findDisks(
  bundle: Bundle,
  among: readonly Member[],
  stated: Stated,
  parents?: readonly Parent[],
): Promise<Findings> {
  const [waiting, disks, refused] = [[...among], Array<FoundDisk>(), Array<Refused>()];
  const usedBefore = new Set(bundle.used);
  const isPart = (member: Member): boolean => bundle.used.has(member) && !usedBefore.has(member);
  for (let member; (member = waiting.sort(bySize).shift());) {
    if (isPart(member)) continue;
    if (disks.length >= MAX_DISKS)
      throw Object.assign(new BadImage(`is one of over ${MAX_DISKS} disks`), { file: member.name });
    const inside = await bundle.open(member, saysRaw(stated));
    waiting.push(...(inside ?? []));
    try {
      if (!inside) disks.push({ member, ...(await openDisk(bundle, member, statedFor(member, stated), parents)) });
    } catch (fault) {
      if (!(fault instanceof BadImage) || fault instanceof MissingFile) throw fault;
      refused.push({ member, fault });
    }
  }
  // A part that is at fault is blamed by the disk that it belongs to.
  const others = refused.filter(({ member }) => !isPart(member));
  const damaged = others.find(({ fault, member }) => !(fault instanceof NotADisk) || fault.file !== member.name);
  if (damaged) throw damaged.fault;
  return {
    disks: disks.filter(({ member }) => !isPart(member)).sort(byPosition),
    others: others.sort((a, b) => bySize(b.member, a.member)),
  };
}

/** Why there is no disk in a file, whose findings have none. */
export const whyNoDisk = ({ others: [largest] }: Findings, file: Member): BadImage =>
  largest?.fault ??
  Object.assign(new NotADisk('is an archive with no plain file in it. Links are not followed'), { file: file.name });
