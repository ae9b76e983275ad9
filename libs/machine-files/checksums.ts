// The sums in an OVF's manifest. Checking them reads every byte, so it is apart from opening the machine.
import { createHash } from 'node:crypto';
import {
  BadImage,
  type Bundle,
  byBaseName,
  chunksOf,
  LIKENESS,
  matchesOf,
  type Member,
  readStart,
  type Slice,
} from '#libs/disk-image';
import {
  BadDescription,
  MAX_DESCRIPTION_BYTES,
  type ManifestEntry,
  quoted,
  readManifest,
} from '#libs/machine-description';

export type Checksum = ManifestEntry & Readonly<{ file: Slice }>;

/** Each line is compared with all files of its base name. A disk with the most layers could have this many. */
const MAX_ALIKE = 64;

/** Those of the description and of the files in `needed`. The manifest has the OVF's name, or is the only one beside it. */
export async function checksumsOf(bundle: Bundle, ovf: Member, needed: ReadonlySet<Member>): Promise<Checksum[]> {
  const folderOf = ({ name }: Member): string => name.slice(0, name.lastIndexOf('/') + 1);
  const beside = bundle.members.filter((each) => /\.mf$/i.test(each.name) && folderOf(each) === folderOf(ovf));
  const manifest =
    beside.length === 1 ? beside[0] : beside.find(({ name }) => name.slice(0, -3) === ovf.name.slice(0, -4));
  if (!manifest) return [];
  const entries = readManifest(manifest.name, await readStart(await manifest.load(), MAX_DESCRIPTION_BYTES));
  // Of a compressed file and its content under one name, the sum is of the first.
  const files = byBaseName([...new Map(bundle.members.toReversed().map((each) => [each.name, each])).values()]);
  const [lines, wanted] = [byBaseName(entries), new Set([ovf, ...needed])];
  const checksums = new Map<Member, Checksum>();
  for (const base of byBaseName([...wanted]).keys()) {
    const alike = lines.get(base) ?? [];
    if (alike.length > MAX_ALIKE)
      throw new BadDescription(`${quoted(manifest.name)} has over ${MAX_ALIKE} lines for ${quoted(base)}.`);
    for (const entry of alike)
      for (const member of matchesOf(files.get(base) ?? [], entry.name, manifest.name, LIKENESS.same))
        if (wanted.has(member)) checksums.set(member, { ...entry, file: await member.load() });
  }
  return [...checksums.values()];
}

/** Throws `BadImage` at the first that is wrong. */
export async function verifyChecksums(checksums: readonly Checksum[], signal?: AbortSignal): Promise<void> {
  for (const { name, algorithm, hex, file } of checksums) {
    const hash = createHash(algorithm);
    for await (const chunk of chunksOf(file, signal)) hash.update(chunk);
    if (hash.digest('hex') === hex) continue;
    throw new BadImage(
      `${quoted(name)} fails the ${algorithm.toUpperCase()} checksum in its manifest, so it is damaged or was changed. ` +
        'If you changed it, leave the .mf file out.',
    );
  }
}
