// What a client can tell of its files before it sends them. It reads descriptions and headers, and runs no program.
import {
  BadImage,
  isTar,
  LIKENESS,
  listTar,
  matchesOf,
  MIB,
  partOf,
  peekDisk,
  readStart,
  type Slice,
  vmdkReferences,
  withSource,
} from '#libs/disk-image';
import {
  type Machine,
  type MachineDisk,
  MAX_DESCRIPTION_BYTES,
  quoted,
  readDescription,
} from '#libs/machine-description';
import { Failure } from '#libs/runtime';
import { devicesFor, stemOf } from './plain';

type LocalFile = Readonly<{ name: string; path: string; sizeBytes: number }>;

type Named = Slice & Readonly<{ name: string }>;

type Sized = Omit<Machine, 'disks'> & Readonly<{ disks: readonly Readonly<{ label: string; sizeBytes: number }>[] }>;

/** A machine as a cluster is told of it. */
type Summary = Omit<Machine, 'disks' | 'cdroms'> &
  Readonly<{ disks: readonly Readonly<{ label: string; sizeMiB: number }>[] }>;

const MAX_NOTES = 40;
const MAX_CHUNKS = 1000;

export function summaryOf(machine: Sized): Summary {
  const { kind, name, uuid, cores, memoryMiB, os, firmware, secureBoot, tpm, diskBus, nicModel, nics, notes } = machine;
  const disks = machine.disks.map(({ label, sizeBytes }) => ({ label, sizeMiB: Math.ceil(sizeBytes / MIB) }));
  const told =
    notes.length > MAX_NOTES
      ? [...notes.slice(0, MAX_NOTES - 1), `It has ${notes.length - MAX_NOTES + 1} more notes.`]
      : notes;
  return {
    kind,
    name,
    uuid,
    cores,
    memoryMiB,
    os,
    firmware,
    secureBoot,
    tpm,
    diskBus,
    nicModel,
    nics,
    disks,
    notes: told,
  };
}

/** Nothing, unless it could be text. */
async function textIn(file: Slice): Promise<Buffer | undefined> {
  if (file.sizeBytes > MAX_DESCRIPTION_BYTES || (await readStart(file, 512)).includes('\0\0\0\0')) return undefined;
  return readStart(file, MAX_DESCRIPTION_BYTES);
}

const blamed =
  ({ name }: Readonly<{ name: string }>) =>
  (error: unknown) => {
    throw error instanceof BadImage ? new Failure(`${quoted(name)} ${error.message}.`) : error;
  };

/** A file that another names. Any of `names` will do, in a spelling that is as near as `likeness`. */
export type Reference = Readonly<{ names: readonly string[]; likeness: number; isOptional?: boolean }>;

export async function referencesOf(file: LocalFile): Promise<Reference[]> {
  const text = await textIn({ ...file, offset: 0 });
  const machine = text && readDescription(file.name, text);
  if (!machine) {
    // A descriptor may be padded with zeros, and so not pass for text.
    if (file.sizeBytes > MAX_DESCRIPTION_BYTES) return [];
    const names = await readStart({ ...file, offset: 0 }, MAX_DESCRIPTION_BYTES)
      .then(vmdkReferences)
      .catch(blamed(file));
    return names.map((name) => ({ names: [name], likeness: LIKENESS.same }));
  }
  const disks = machine.disks.flatMap(({ files }) => files);
  const references = disks.flatMap(({ name, aliases = [], chunks }): Reference[] => {
    if (!chunks) return [{ names: [name, ...aliases], likeness: LIKENESS.converted }];
    const namesOf = (part: number): string[] =>
      [name, ...aliases].map((each) => `${each}.${String(part).padStart(9, '0')}`);
    return Array.from({ length: MAX_CHUNKS }, (_, part) => ({
      names: namesOf(part),
      likeness: LIKENESS.same,
      isOptional: part > 0,
    }));
  });
  const manifest = { names: [file.name.replace(/(\.ovf)?$/i, '.mf')], likeness: LIKENESS.same, isOptional: true };
  return machine.kind === 'ovf' ? [...references, manifest] : references;
}

/** An OVA, or any plain tar, stands for its members. */
async function membersOf(file: LocalFile): Promise<Named[]> {
  const whole = { ...file, offset: 0 };
  if (!isTar(await readStart(whole, 512))) return [whole];
  const entries = await withSource(whole, listTar).catch(blamed(file));
  // Of a sparse member, the archive has just pieces.
  return entries.map(({ name, start, sizeBytes, sparse }) => ({
    ...partOf(whole, start, sparse ? 0 : sizeBytes),
    name: `${file.name}/${name.replace(/^(\.?\/)+/, '')}`,
  }));
}

async function sizeOf(
  { files: [own], sizeBytes }: MachineDisk,
  members: readonly Named[],
  from: string,
): Promise<number | undefined> {
  if (!own) return sizeBytes;
  const [member] = [own.name, ...(own.aliases ?? [])].flatMap((name) =>
    matchesOf(members, name, from, LIKENESS.converted),
  );
  if (!member || (own.raw && member.sizeBytes === sizeBytes)) return sizeBytes;
  // Its host says what is wrong with a disk, which may be raw whatever its guest has written to its start.
  return (
    (await peekDisk(member, own.raw ? 'header-or-raw' : undefined).catch(() => undefined))?.virtualBytes ?? sizeBytes
  );
}

async function described(machine: Machine, members: readonly Named[], from: string): Promise<Sized | undefined> {
  const disks = [];
  for (const disk of machine.disks) {
    const sizeBytes = await sizeOf(disk, members, from);
    if (!sizeBytes) return undefined;
    disks.push({ label: disk.label, sizeBytes });
  }
  return { ...machine, disks };
}

async function plain(files: readonly LocalFile[], format: 'raw' | undefined): Promise<Sized | undefined> {
  const parts = (await Promise.all(files.map(referencesOf))).flat();
  const isPart = (file: LocalFile): boolean =>
    parts.some(({ names: [name = ''], likeness }) => matchesOf([file], name, '', likeness).length > 0);
  const disks = [];
  for (const file of files.filter((each) => !isPart(each))) {
    const found = await peekDisk({ ...file, offset: 0 }, format).catch(blamed(file));
    // Which of the others is its backing file is for its host to find.
    if (!found || (found.hasParent && files.length > 1)) return undefined;
    disks.push({ label: file.name, sizeBytes: found.virtualBytes, format: found.format });
  }
  const [[root], [first]] = [disks, files];
  if (!root || !first) return undefined;
  return {
    ...{ kind: 'disks', name: stemOf(first.name), os: 'linux', firmware: 'bios', secureBoot: false, tpm: false },
    ...{ ...devicesFor(root.format, false), nics: [], cdroms: [], disks },
    notes: ['Nothing describes the machine. The import looks into its first disk, and may find Windows or UEFI there.'],
  };
}

/** Gives nothing if the files have to be unpacked to tell. Throws if they are plainly bad. */
export async function previewMachine(
  files: readonly LocalFile[],
  format: 'raw' | undefined,
): Promise<Summary | undefined> {
  const members: Named[] = [];
  for (const file of files) members.push(...(await membersOf(file)));
  const descriptions = [];
  for (const member of members) {
    const text = await textIn(member);
    const machine = text && readDescription(member.name, text);
    if (machine) descriptions.push({ machine, from: member.name });
  }
  const [only, second] = descriptions;
  if (second) return undefined;
  const sized = await (only ? described(only.machine, members, only.from) : plain(files, format));
  return sized && summaryOf(sized);
}
