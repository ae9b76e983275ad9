// The files that the user has named, and those beside them that they name in turn. A description may be a stranger's, so
// it can bring along nothing from outside its own folder.
import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname, join, normalize, relative, resolve, sep } from 'node:path';
import { matchesOf } from '#libs/disk-image';
import { quoted } from '#libs/machine-description';
import { type Reference, referencesOf } from '#libs/machine-files';
import { Failure } from '#libs/runtime';
import { type LocalFile, localFile } from './local-file';

/** `given` is the path by which it was found, and `folder` that of the file which the user named. */
type Found = Readonly<{ file: LocalFile; given: string; folder: string }>;

const isWithin = (folder: string, path: string): boolean => relative(folder, path).split(sep)[0] !== '..';

/** Files with one base name keep as much of their paths as tells them apart. */
function nameAmong(path: string, all: readonly string[]): string {
  const tailOf = (each: string, parts: number): string => resolve(each).split(sep).slice(-parts).join('/');
  const others = all.filter((other) => resolve(other) !== resolve(path));
  let parts = 1;
  while (others.some((other) => tailOf(other, parts) === tailOf(path, parts))) parts += 1;
  return tailOf(path, parts);
}

/** Those in its folder, and in the folder below that which the reference names. */
async function candidatesFor(reference: string, { given, folder }: Found): Promise<{ name: string }[]> {
  const here = dirname(given);
  const below = join(here, dirname(normalize(reference.replaceAll('\\', '/'))));
  const candidates: { name: string }[] = [];
  for (const each of new Set([here, ...(isWithin(folder, below) ? [below] : [])])) {
    const entries = await readdir(each, { withFileTypes: true }).catch(() => []);
    for (const entry of entries)
      if (!entry.isDirectory()) candidates.push({ name: relative(folder, join(each, entry.name)) });
  }
  // A description that was saved in a home folder must not bring along its keys.
  return candidates.filter(({ name }) => !name.split(sep).some((part) => part.startsWith('.')));
}

const matchAmong = <T extends { name: string }>(
  files: readonly T[],
  { names, likeness }: Reference,
  from: string,
): T[] => names.map((name) => matchesOf(files, name, from, likeness)).find((matches) => matches.length > 0) ?? [];

async function beside(reference: Reference, from: Found): Promise<Found | undefined> {
  const { folder, file } = from;
  const [named = ''] = reference.names;
  const [match, second] = matchAmong(await candidatesFor(named, from), reference, file.name);
  if (!match) return undefined;
  if (second)
    throw new Failure(
      `${file.name} names ${quoted(named)}, which could be ${match.name} or ${second.name}. List the one that is meant.`,
    );
  const given = join(folder, match.name);
  const found = await localFile(given, match.name);
  if (isWithin(await realpath(folder), found.path)) return { file: found, given, folder };
  throw new Failure(
    `${file.name} names ${quoted(named)}, and ${given} is a link that leads out of its folder. List it, if it is meant.`,
  );
}

/** An archive that the user has listed may hold any file. */
const mayHoldOthers = ({ file }: Found): boolean => /\.(zip|tar|tgz|txz|ova)(\.\w+)?$/i.test(file.name);

export async function gatherFiles(paths: readonly string[], onAdded: (given: string[]) => void): Promise<LocalFile[]> {
  const all: Found[] = [];
  for (const given of paths) {
    const file = await localFile(given, nameAmong(given, paths));
    if (!all.some((each) => each.file.path === file.path)) all.push({ file, given, folder: dirname(given) });
  }
  const listed = all.map(({ file }) => file);
  for (const from of all) {
    for (const reference of await referencesOf(from.file)) {
      const others = listed.filter((file) => file !== from.file);
      if (matchAmong(others, reference, from.file.name).length > 0) continue;
      const found = await beside(reference, from);
      if (found && !all.some(({ file }) => file.path === found.file.path)) all.push(found);
      if (found || reference.isOptional || all.some(mayHoldOthers)) continue;
      const name = quoted(reference.names[0] ?? '');
      throw new Failure(
        `${basename(from.given)} names ${name}, and there is no such file beside it that is not hidden. Copy it there, or list it too.`,
      );
    }
  }
  if (all.length > listed.length) onAdded(all.slice(listed.length).map(({ given }) => given));
  return all.map(({ file }) => file);
}
