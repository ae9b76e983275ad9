// A machine that one of the files describes.
import {
  BadImage,
  blaming,
  type Bundle,
  findDisks,
  LIKENESS,
  type Member,
  MIB,
  openDisk,
  type OpenedDisk,
  packerOf,
  readStart,
  sizeInWords,
  whyNoDisk,
} from '#libs/disk-image';
import {
  BadDescription,
  type FileReference,
  type Machine,
  type MachineDisk,
  MAX_DESCRIPTION_BYTES,
  quoted,
  readDescription,
} from '#libs/machine-description';
import { checksumsOf } from './checksums';
import type { OpenedMachine } from './machine';

/** A larger file is no description. One that is only over the limit is refused as such. */
const MAX_CANDIDATE_BYTES = 4 * MAX_DESCRIPTION_BYTES;

/** A folder of VMware's may have the OVF that the VM was made from, and the .vmx is the newer. */
const PREFERRED: readonly Machine['kind'][] = ['vmx', 'ovf', 'libvirt', 'proxmox'];

export type Description = Readonly<{ member: Member; machine: Machine }>;

async function descriptionAmong(members: readonly Member[]): Promise<Description | undefined> {
  const found: Description[] = [];
  for (const member of members.filter(({ sizeBytes }) => sizeBytes <= MAX_CANDIDATE_BYTES)) {
    const file = await member.load();
    const head = await readStart(file, 512);
    // Even UTF-16 never has four zeros in a row, and nearly every disk does.
    if (head.includes('\0\0\0\0')) continue;
    const machine = readDescription(member.name, await readStart(file, MAX_DESCRIPTION_BYTES + 1));
    if (machine && found.push({ member, machine }) > PREFERRED.length) break;
  }
  const [first, second] = found.sort((a, b) => PREFERRED.indexOf(a.machine.kind) - PREFERRED.indexOf(b.machine.kind));
  if (!first || !second || (first.machine.kind === 'vmx' && second.machine.kind === 'ovf')) return first;
  throw new BadDescription(
    `${quoted(first.member.name)} and ${quoted(second.member.name)} each describe a machine. Import one at a time.`,
  );
}

/** Unpacks the smallest files first, and stops at the first that describes a machine. */
export async function findDescription(bundle: Bundle, mayBeBlank: boolean): Promise<Description | undefined> {
  for (
    let members: readonly Member[] | undefined = bundle.given;
    members;
    members = await bundle.openNext(mayBeBlank)
  ) {
    const description = await descriptionAmong(members);
    if (description) return description;
  }
  return undefined;
}

class DescribedDisks {
  /** The files that the description names, and the disk that each is for. */
  readonly taken = new Map<Member, string>();

  constructor(
    private readonly bundle: Bundle,
    private readonly from: Member,
  ) {}

  async open(
    { label, sizeBytes }: MachineDisk,
    [own, ...parents]: readonly [FileReference, ...FileReference[]],
  ): Promise<OpenedDisk> {
    const { bundle, from } = this;
    const names = [own.name, ...(own.aliases ?? [])];
    const member = own.chunks ? await this.joined(label, own) : await bundle.find(names, from, LIKENESS.converted);
    if (!member) throw this.missing(label, own.name);
    this.take(member, label);
    if (own.raw && member === bundle.lookUp(names, from, LIKENESS.same) && (await isAsDescribed(member, sizeBytes)))
      return openDisk(bundle, member, 'raw');
    const findings = await findDisks(bundle, [member], own.raw ? 'header-or-raw' : undefined, parents);
    const [disk, second] = findings.disks;
    if (!disk) throw whyNoDisk(findings, member);
    if (second) throw Object.assign(new BadImage('holds several disks, where one is described'), { file: member.name });
    return disk;
  }

  private take(member: Member, label: string): void {
    const other = this.taken.get(member);
    if (other !== undefined)
      throw new BadDescription(
        `The disks ${other} and ${label} would both be ${quoted(member.name)}. Give each a file with a name of its own.`,
      );
    this.taken.set(member, label);
  }

  private missing(label: string, name: string): BadDescription {
    const advice = /^[a-z]+:\/\//i.test(name)
      ? 'drover fetches nothing: download it, and give it too'
      : 'Give it too, or take that disk out of the description';
    return new BadDescription(
      `${quoted(this.from.name)} has ${quoted(name)} as the disk ${label}, and no file of that name was given. ${advice}.`,
    );
  }

  private async joined(label: string, { name, aliases = [], chunks }: FileReference): Promise<Member> {
    const suffixOf = (index: number): string => `.${String(index).padStart(9, '0')}`;
    const namesOf = (index: number): string[] => [name, ...aliases].map((each) => each + suffixOf(index));
    const first = await this.bundle.find(namesOf(0), this.from, LIKENESS.same);
    const parts: Member[] = [];
    for (let part = first; part; part = this.bundle.lookUp(namesOf(parts.length), this.from, LIKENESS.same)) {
      this.take(part, label);
      parts.push(part);
    }
    const sizeBytes = parts.reduce((sum, part) => sum + part.sizeBytes, 0);
    if (!first || sizeBytes < (chunks?.totalBytes ?? 0)) throw this.missing(label, name + suffixOf(parts.length));
    const slices = [];
    for (const part of parts) slices.push(await part.load());
    const whole = first.name.slice(0, -suffixOf(0).length);
    const file = await blaming(whole, this.bundle.unpacker.join(slices, whole));
    return { ...first, name: whole, sizeBytes, load: () => Promise.resolve(file) };
  }
}

/** Whether a raw disk's file is still that. A guest may have written anything to its start, so no header counts. */
async function isAsDescribed(member: Member, sizeBytes: number | undefined): Promise<boolean> {
  if (sizeBytes !== undefined) return sizeBytes === member.sizeBytes;
  return packerOf(await readStart(await member.load(), 16)) === undefined;
}

function unusedNotes(bundle: Bundle, { member }: Description, taken: ReadonlyMap<Member, string>): string[] {
  const needed = [member, ...taken.keys(), ...bundle.used];
  const unused = bundle.given.filter(
    (file) => file.sizeBytes >= MIB && !needed.some(({ position }) => position[0] === file.position[0]),
  );
  return unused.map(({ name }) => `${quoted(name)} is left out, since the description has no such disk.`);
}

export async function openDescribed(bundle: Bundle, description: Description): Promise<OpenedMachine> {
  const { member, machine } = description;
  const opener = new DescribedDisks(bundle, member);
  const [disks, notes] = [Array<OpenedMachine['disks'][number]>(), [...machine.notes]];
  for (const disk of machine.disks) {
    const { label, sizeBytes = 0 } = disk;
    const [own, ...parents] = disk.files;
    const opened = own && (await opener.open(disk, [own, ...parents]));
    disks.push({ label, sizeBytes: opened?.virtualBytes ?? Math.ceil(sizeBytes / MIB) * MIB, source: opened?.source });
    if (opened && sizeBytes >= opened.virtualBytes + MIB)
      notes.push(
        `The disk ${label} has the ${sizeInWords(opened.virtualBytes)} of its file, though it is described with ${sizeInWords(sizeBytes)}.`,
      );
  }
  const needed = new Set([...opener.taken.keys(), ...bundle.used]);
  const checksums = machine.kind === 'ovf' ? await checksumsOf(bundle, member, needed) : [];
  return { ...machine, disks, checksums, notes: [...notes, ...unusedNotes(bundle, description, opener.taken)] };
}
