// Matches the name by which one file refers to another with the names of the files that were given. A reference is never
// opened as a path, so an absolute one, a `..` or a URL can lead to a given file and to nothing else.

type Named = Readonly<{ name: string }>;

const PACKER_SUFFIX = /\.(gz|xz|zst|zstd|bz2)$/i;
const PACKING_SUFFIXES = /(\.(gz|xz|zst|zstd|bz2|zip|tar|tgz|txz)){1,4}$/;
const DISK_SUFFIX = /\.(raw|img|qcow2?|qed|vmdk|vhdx?|vdi)$/;

export const withoutPackerSuffix = (name: string): string => name.replace(PACKER_SUFFIX, '');

const partsOf = (path: string): string[] =>
  path
    .normalize()
    .replace(/^\[[^\]]*\] /, '')
    .split(/[\\/]/)
    .filter((part) => part !== '' && part !== '.');

const unpacked = (name: string): string => name.toLowerCase().replace(PACKING_SUFFIXES, '');

/** Ever looser ways to compare two base names: people compress a disk to copy it, and some convert it. */
const SPELLINGS: readonly ((name: string) => string)[] = [
  (name) => name,
  (name) => name.toLowerCase(),
  unpacked,
  (name) => unpacked(name).replace(DISK_SUFFIX, ''),
];

/** Whether it is the same name, or also the same but for its packing, or for its format too. */
export const LIKENESS = { same: 2, packed: 3, converted: 4 } as const;

function sharedStart(a: readonly string[], b: readonly string[]): number {
  const index = a.findIndex((part, at) => part !== b[at]);
  return index < 0 ? a.length : index;
}

function best<T>(items: readonly T[], scoreOf: (item: T) => number): T[] {
  const scores = items.map(scoreOf);
  const top = Math.max(...scores);
  return items.filter((_, index) => scores[index] === top);
}

const baseOf = ({ name }: Named): string =>
  name.slice(Math.max(name.lastIndexOf('/'), name.lastIndexOf('\\')) + 1).normalize();

/** Groups those that could match each other with `LIKENESS.same`. */
export function byBaseName<T extends Named>(files: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const file of files) {
    const base = baseOf(file).toLowerCase();
    if (!groups.get(base)?.push(file)) groups.set(base, [file]);
  }
  return groups;
}

/** The best matches: those whose folders end most like the reference's, and then those nearest to the file `from`. */
export function matchesOf<T extends Named>(
  files: readonly T[],
  reference: string,
  from: string,
  likeness: number,
): T[] {
  const [base, ...folders] = partsOf(reference).reverse();
  if (base === undefined) return [];
  for (const spell of SPELLINGS.slice(0, likeness)) {
    const wanted = spell(base);
    const named = files.filter((file) => spell(baseOf(file)) === wanted);
    if (named.length === 0) continue;
    const alike = best(named, ({ name }) => sharedStart(folders, partsOf(name).reverse().slice(1)));
    const nearest = best(alike, ({ name }) => sharedStart(partsOf(from).slice(0, -1), partsOf(name)));
    return best(nearest, ({ name }) => -partsOf(name).length);
  }
  return [];
}
