// A machine of which only the disks were given. Its hardware is a guess from the first.
import { blaming, type Bundle, type DiskFormat, findDisks, readBootSigns, whyNoDisk } from '#libs/disk-image';
import { quoted } from '#libs/machine-description';
import { escapeControls } from '#libs/runtime';
import type { OpenedMachine } from './machine';

/** A guest whose disk is in one of these has probably run on QEMU, and has virtio's drivers. */
const NATIVE_FORMATS: readonly DiskFormat[] = ['qcow2', 'qcow', 'qed', 'raw'];

const MAX_LISTED = 10;

const baseOf = (name: string): string => escapeControls(name.replace(/^.*[\\/]/, '').slice(0, 200));
export const stemOf = (name: string): string => baseOf(name).replace(/(\.[a-z][a-z\d]{1,4})+$/i, '');

export const devicesFor = (format: DiskFormat, isWindows: boolean): Pick<OpenedMachine, 'diskBus' | 'nicModel'> =>
  NATIVE_FORMATS.includes(format) && !isWindows
    ? { diskBus: 'virtio', nicModel: 'virtio' }
    : { diskBus: 'sata', nicModel: 'e1000e' };

export async function openPlainDisks(bundle: Bundle, format: 'raw' | undefined): Promise<OpenedMachine> {
  const findings = await findDisks(bundle, bundle.given, format);
  const { disks, others } = findings;
  const stray = others.find(({ member }) => !member.inArchive);
  if (stray) throw stray.fault;
  const empty = bundle.given.find(
    ({ position: [index] }) =>
      ![...disks.map(({ member }) => member), ...bundle.used].some(({ position }) => position[0] === index),
  );
  if (empty)
    throw whyNoDisk({ disks, others: others.filter(({ member }) => member.position[0] === empty.position[0]) }, empty);
  const [[root], [first]] = [disks, bundle.given];
  if (!root || !first) throw new Error('no files were given');

  const { needsUefi, isWindows } = await blaming(root.member.name, readBootSigns(root, bundle.tools));
  const [firmware, os] = [needsUefi ? 'uefi' : 'bios', isWindows ? 'windows' : 'linux'] as const;
  const { diskBus, nicModel } = devicesFor(root.format, isWindows);
  const skipped = others.slice(0, MAX_LISTED).map(({ member }) => quoted(baseOf(member.name)));
  return {
    ...{ kind: 'disks', name: stemOf(first.name), os, firmware, secureBoot: false, tpm: false, diskBus, nicModel },
    ...{ nics: [], cdroms: [], checksums: [] },
    disks: disks.map(({ member, virtualBytes, source }) => ({
      label: baseOf(member.name),
      sizeBytes: virtualBytes,
      source,
    })),
    notes: [
      `Nothing describes the machine. Its first disk suggests ${os}, ${firmware}, ${diskBus} disks and ${nicModel} NICs.`,
      ...(skipped.length > 0 ? [`These are no disks, and are left out: ${skipped.join(', ')}.`] : []),
    ],
  };
}
