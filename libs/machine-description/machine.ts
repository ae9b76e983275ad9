import type { DiskBus, NicModel, System } from '#libs/instance-fields';
import { escapeControls, Failure } from '#libs/runtime';

/** A file as a description names it. `raw` says that it is a raw disk, whatever its first bytes look like. */
export type FileReference = Readonly<{
  name: string;
  raw?: boolean;
  /** Other names that the source's own tools give it. */
  aliases?: readonly string[];
  /** It comes in parts, `NAME.000000000` and on, which may add up to a stated size. */
  chunks?: Readonly<{ totalBytes?: number }>;
}>;

export type MachineDisk = Readonly<{
  /** What the source calls it, such as `scsi0`. */
  label: string;
  /** Its own file, then any that the description says this is an overlay of. A blank disk has none. */
  files: readonly FileReference[];
  sizeBytes?: number;
}>;

export type MachineNic = Readonly<{ mac?: string; network?: string; vlan?: number }>;

export type Machine = Readonly<{
  kind: 'ovf' | 'libvirt' | 'proxmox' | 'vmx' | 'disks';
  name?: string;
  cores?: number;
  memoryMiB?: number;
  os: System;
  firmware: 'bios' | 'uefi';
  secureBoot: boolean;
  tpm: boolean;
  /** As the guest saw it. */
  uuid?: string;
  diskBus: DiskBus;
  nicModel: NicModel;
  nics: readonly MachineNic[];
  /** In boot order. */
  disks: readonly MachineDisk[];
  cdroms: readonly Readonly<{ file?: string }>[];
  /** Whole sentences on what was changed, or could not be carried over. */
  notes: readonly string[];
}>;

export class BadDescription extends Failure {}

/** The place in a file that a refusal names. */
export type Place = Readonly<{ file: string; line?: number }>;

export const refusalAt = ({ file, line }: Place, cause: string): BadDescription =>
  new BadDescription(escapeControls(`${file}${line === undefined ? '' : `, line ${line}`}: ${cause}`));

/** Far above what any platform gives a guest. An instance's own limits are lower. */
const MAX_OF_A_KIND = 256;

export function bounded<T>(found: readonly T[], what: string, place: Place): readonly T[] {
  if (found.length > MAX_OF_A_KIND) throw refusalAt(place, `it has over ${MAX_OF_A_KIND} ${what}`);
  return found;
}

/** Ids and names are compared with each other, many times over. */
const MAX_REFERENCE_LENGTH = 1024;

export function requireShort(reference: string | undefined, place: Place): void {
  if (reference !== undefined && reference.length > MAX_REFERENCE_LENGTH)
    throw refusalAt(place, `${quoted(reference)} has over ${MAX_REFERENCE_LENGTH} characters`);
}

const MAX_QUOTED_LENGTH = 200;

/** A file's own text, for a message. */
export const quoted = (text: string): string =>
  `"${escapeControls(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text)}"`;
