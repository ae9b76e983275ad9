// Turns the hardware that a source had into the nearest that drover has, and says what differs.
import type { DiskBus, NicModel, System } from '#libs/instance-fields';
import { escapeControls } from '#libs/runtime';
import { bounded, type Machine, type MachineDisk, type MachineNic, type Place, quoted, refusalAt } from './machine';
import { macOf, MIB, uuidOf } from './values';

/** `bus` is `virtio`, `virtio-scsi`, `sata`, or the source's word for another. The lowest `bootRank` boots. */
export type FoundDisk = MachineDisk & Readonly<{ bus: string; bootRank?: number }>;

/** `model` is the source's word. */
export type FoundNic = MachineNic & Readonly<{ model: string; unplugged?: boolean }>;

/** What a reader found. The MACs and the UUID are as written. */
export type Found = Pick<Machine, 'kind' | 'name' | 'cores' | 'uuid' | 'cdroms' | 'secureBoot' | 'tpm'> &
  Readonly<{
    memoryBytes: number | undefined;
    os: System | undefined;
    uefi: boolean;
    disks: readonly FoundDisk[];
    nics: readonly FoundNic[];
    /** The devices and settings that drover has nothing for, each as a noun. */
    dropped: readonly string[];
    notes: readonly string[];
  }>;

const busFor = (bus: string): DiskBus =>
  /^virtio.?scsi/i.test(bus) ? 'scsi' : /^virtio/i.test(bus) ? 'virtio' : 'sata';
const modelFor = (model: string): NicModel => (/^virtio/i.test(model) ? 'virtio' : 'e1000e');
const distinct = (words: readonly string[]): string[] => [...new Set(words)];

function diskNotes(disks: readonly FoundDisk[], diskBus: DiskBus, os: System): string[] {
  const moved = disks.filter(({ bus }) => busFor(bus) !== diskBus || (diskBus === 'sata' && !/sata|ahci/i.test(bus)));
  const notes = distinct(moved.map(({ bus }) => bus)).map((from) => {
    const why = busFor(from) === diskBus ? 'which needs no extra driver' : 'like the boot disk';
    const labels = moved.filter(({ bus }) => bus === from).map(({ label }) => label);
    return `The disk bus of ${labels.join(', ')} changes from ${from} to ${diskBus}, ${why}.`;
  });
  if (os !== 'windows' || moved[0] !== disks[0]) return notes;
  return [
    ...notes,
    'Windows may have turned its SATA driver off. If it cannot find its disk, start it once in safe mode.',
  ];
}

function nicNotes(nics: readonly FoundNic[], nicModel: NicModel): string[] {
  const isKept = (model: string): boolean => (nicModel === 'virtio' ? /^virtio/i : /^e1000e$/i).test(model);
  return [
    ...distinct(nics.map(({ model }) => model).filter((model) => !isKept(model))).map(
      (model) => `The NIC model changes from ${model} to ${nicModel}, so the guest may give its NICs new names.`,
    ),
    ...nics.flatMap(({ mac, unplugged }, index) => [
      ...(mac && !macOf(mac) ? [`NIC ${index + 1} gets a new MAC, since ${quoted(mac)} is not a valid one.`] : []),
      ...(unplugged ? [`NIC ${index + 1} was disconnected, and is connected now.`] : []),
    ]),
  ];
}

function firmwareNotes({ uefi, tpm, uuid }: Found): string[] {
  const notes: string[] = [];
  if (uefi) notes.push('The UEFI variables are not carried over, so boot entries and enrolled keys start afresh.');
  if (tpm && uefi)
    notes.push('The TPM is a new one. Have the recovery key of BitLocker, or of any other sealed disk, ready.');
  if (tpm && !uefi) notes.push('The TPM is not carried over, since drover gives one only with UEFI.');
  if (uuid && !uuidOf(uuid)) notes.push(`The machine gets a new UUID, since ${quoted(uuid)} is not a valid one.`);
  return notes;
}

function notesOf(
  found: Found,
  disks: readonly FoundDisk[],
  { diskBus, nicModel, os }: Omit<Machine, 'notes'>,
): string[] {
  const media = found.cdroms.flatMap(({ file }) => (file ? [quoted(file)] : []));
  return [
    ...diskNotes(disks, diskBus, os),
    ...nicNotes(found.nics, nicModel),
    ...firmwareNotes(found),
    ...media.map((file) => `The CD ${file} is not carried over. Upload it as an image, and insert it.`),
    ...found.notes,
    ...(found.dropped.length > 0 ? [`Not carried over: ${distinct(found.dropped).slice(0, 30).join(', ')}.`] : []),
  ].map((note) => escapeControls(note.slice(0, 1000)));
}

export function nearestMachine(found: Found, place: Place): Machine {
  const rankOf = ({ bootRank }: FoundDisk): number => bootRank ?? Number.MAX_SAFE_INTEGER;
  const disks = [...found.disks].sort((a, b) => rankOf(a) - rankOf(b));
  if (!disks[0]) throw refusalAt(place, 'the machine has no disk');
  bounded([...disks, ...found.nics, ...found.cdroms], 'disks, NICs and drives', place);
  const diskBus = busFor(disks[0].bus);
  const machine = {
    kind: found.kind,
    name: found.name ? escapeControls(found.name.slice(0, 200)) : undefined,
    cores: found.cores,
    memoryMiB: found.memoryBytes === undefined ? undefined : Math.ceil(found.memoryBytes / MIB),
    os: found.os ?? 'linux',
    firmware: found.uefi ? 'uefi' : 'bios',
    secureBoot: found.uefi && found.secureBoot,
    tpm: found.uefi && found.tpm,
    uuid: uuidOf(found.uuid ?? ''),
    diskBus,
    nicModel: modelFor(found.nics[0]?.model ?? disks[0].bus),
    nics: found.nics.map(({ mac, network, vlan }) => ({
      mac: macOf(mac ?? ''),
      network: network ? escapeControls(network.slice(0, 200)) : undefined,
      vlan,
    })),
    disks: disks.map(({ label, files, sizeBytes }) => ({
      label: escapeControls(label.slice(0, 200)),
      files,
      sizeBytes,
    })),
    cdroms: found.cdroms,
  } as const;
  return { ...machine, notes: notesOf(found, disks, machine) };
}
