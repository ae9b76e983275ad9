// `instance import` and `volume import`.
import { routes } from '#libs/contract';
import { DISK_BUSES, FIRMWARES, NIC_MODELS, SYSTEMS } from '#libs/instance-fields';
import { expected, parseSizeMiB } from '#libs/notation';
import { verb, WAIT_INPUTS } from '../core';
import { flag, option, pairs, rest, toggle } from '../core/input';
import { parseChoice, parseInteger, parsePath, parseRef, parseText } from '../core/input/values';
import { runImport } from './run';

/** A source's name for a network may hold any character, and drover's holds no `=`. */
function parseMapping(text: string): readonly [from: string, to: string] {
  const at = text.lastIndexOf('=');
  if (at === 0) expected('a network, or FROM=NETWORK');
  return [at < 0 ? '*' : text.slice(0, at), parseRef(text.slice(at + 1))];
}

const SHARED_INPUTS = {
  pool: option('--pool <pool>', 'Pool for the disks (default: local)', parseRef),
  host: option('--host <host>', 'Host that takes the files, and keeps the disks of a local pool', parseRef),
  format: option(
    '--format <format>',
    'With raw, take a file for a raw disk though nothing shows it',
    parseChoice(['raw'] as const),
  ),
  pretend: flag('--pretend', 'Show what would be made, and make nothing'),
  upload: flag('--upload', 'Send a copy, even to a host that could read the files where they lie'),
  ...WAIT_INPUTS,
};

const OTHER_ROUTES = [routes.getImport, routes.sendImportFile, routes.linkImportFiles, routes.previewImport];

export const importInstance = verb({
  name: 'import',
  summary: "Create a stopped instance from another platform's machine, or from an export",
  details:
    'It takes an OVA, an OVF, a libvirt domain, a Proxmox configuration, disk files, or a file from `drover instance export`. ' +
    'The files beside a description that it names are sent too. Flags take the place of what the files say. ' +
    'If the upload is cut short, the same command goes on with it.',
  route: routes.beginImport,
  otherRoutes: [routes.importInstance, ...OTHER_ROUTES],
  inputs: {
    files: rest('<file...>', 'The machine and its disks, or - for an export on stdin', parsePath),
    name: option('--name <name>', 'Give the instance this name (default: the name in the file)', parseText),
    networks: pairs(
      '--network <[from=]network>',
      'Network for all its NICs, or for those on FROM. Repeat for more',
      parseMapping,
    ),
    cores: option('-c, --cores <n>', 'Virtual cores', parseInteger),
    memoryMiB: option('-m, --memory <size>', 'Memory, such as 4G', parseSizeMiB),
    os: option('--os <kind>', 'What it runs: linux, windows or other', parseChoice(SYSTEMS)),
    firmware: option('--firmware <kind>', 'Firmware: bios or uefi', parseChoice(FIRMWARES)),
    secureBoot: toggle('--secure-boot', 'Boot just signed systems. Undo with --no-secure-boot'),
    tpm: toggle('--tpm', 'Give it a new TPM. Undo with --no-tpm'),
    diskBus: option('--disk-bus <kind>', 'Bus of its disks: virtio, scsi or sata', parseChoice(DISK_BUSES)),
    nicModel: option('--nic-model <kind>', 'Model of its NICs: virtio or e1000e', parseChoice(NIC_MODELS)),
    ...SHARED_INPUTS,
  },
  examples: [
    'instance import appliance.ova --pretend',
    "instance import web.ovf --network 'VM Network=lan' --pool shared",
    'instance import 100.conf vm-100-disk-0.raw vm-100-disk-1.raw',
    'instance import system.vhdx data.vhdx --name files --os windows --memory 8G',
    'instance import web-1.tar --name web-2',
  ],
  run: (session, values) => runImport(session, values),
});

export const importVolume = verb({
  name: 'import',
  summary: 'Create a volume from a disk file',
  details: 'If the upload is cut short, the same command goes on with it.',
  route: routes.beginImport,
  inputs: {
    files: rest('<file...>', 'The disk, in any format that an instance can be imported from, and its parts', parsePath),
    name: option('--name <name>', "Give the volume this name (default: the file's)", parseText),
    ...SHARED_INPUTS,
  },
  examples: ['volume import data.vmdk', 'volume import disk.raw.xz --name data --pool shared'],
  run: (session, values) => runImport(session, { ...values, volume: true }),
});
