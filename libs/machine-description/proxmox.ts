// A VM's file in /etc/pve/qemu-server, what `qm config` prints, or the `qemu-server.conf` of a backup.
import type { Found, FoundDisk, FoundNic } from './hardware';
import { type Place, quoted, refusalAt } from './machine';
import { keysLike, parseSettings, type Settings } from './settings';
import { bytesOf, isYes, MIB, namesUefi, powerOf, requireX86, systemOf, wholeNumber } from './values';

const SETTING = /^([a-z][\w.-]*)\s*:(.*)$/is;
const SECTION = /^\s*\[(.*)\]\s*$/;
const DEFAULT_MEMORY = '512';

/** In the order in which Proxmox looks for a disk to boot. */
const BUSES = ['ide', 'scsi', 'virtio', 'sata'];

const DROPPED: readonly (readonly [RegExp, string])[] = [
  [/^(hostpci|usb|parallel)\d+$/, 'devices passed through from the host'],
  [/^virtiofs\d+$/, 'shared folders'],
  [/^audio\d+$/, 'sound'],
  [/^args$/, 'extra arguments for QEMU'],
  [/^hookscript$/, 'the hook script'],
  [/^(affinity|cpulimit|cpuunits)$/, 'CPU pinning and tuning'],
  [/^numa\d+$/, 'the NUMA layout'],
  [/^hugepages$/, 'huge pages'],
];

export function isProxmox(text: string): boolean {
  const lines = text.split('\n').map((line) => line.trim());
  const settings = lines.filter((line) => SETTING.test(line));
  const isTelling = (line: string): boolean =>
    /^((ide|scsi|virtio|sata|net)\d+|ostype|smbios1|scsihw|vmgenid)\s*:/.test(line);
  return settings.some(isTelling) && 2 * settings.length > lines.filter((line) => /^[^#[]/.test(line)).length;
}

type Options = Readonly<{ get(name: string): string | undefined; pairs: readonly (readonly string[])[]; place: Place }>;

/** A value such as `local:100/disk.raw,size=8G`, whose part with no name is the option `unnamed`. */
function optionsOf(settings: Settings, key: string, unnamed = ''): Options {
  const { value = '', place = { file: '' } } = settings.get(key) ?? {};
  const pairs = value
    .split(',')
    .map((part) => part.trim())
    .filter(Boolean)
    .map((part) => /^([\w-]+)=(.*)$/.exec(part)?.slice(1) ?? [unnamed, part]);
  return { get: (name) => pairs.find(([each]) => each === name)?.[1], pairs, place };
}

type Drive = Readonly<{ key: string; volume: string; options: Options }>;

function drivesOf(settings: Settings): Drive[] {
  return BUSES.flatMap((bus) => keysLike(settings, new RegExp(`^${bus}\\d+$`))).map((key) => {
    const options = optionsOf(settings, key, 'file');
    const volume = options.get('file') ?? options.get('volume');
    if (!volume) throw refusalAt(options.place, `${key} names no volume`);
    return { key, volume, options };
  });
}

const isCloudInit = ({ volume }: Drive): boolean => /[:/-]cloudinit(\.\w+)?$/.test(volume);
const isCdrom = ({ volume, options }: Drive): boolean =>
  options.get('media') === 'cdrom' || /^(none|cdrom)$/.test(volume);

function sizeBytesOf({ key, options }: Drive): number | undefined {
  const size = options.get('size');
  if (size === undefined || /^0+\D?$/.test(size)) return undefined;
  const [, amount = size, unit = 'b'] = /^([\d.]+)([kmgt])$/i.exec(size) ?? [];
  return bytesOf(amount, 1024 ** powerOf(unit), `the size of ${key}`, options.place);
}

function diskOf(drive: Drive, settings: Settings): FoundDisk {
  const { key, volume, options } = drive;
  const order = optionsOf(settings, 'boot').get('order')?.split(/[; ]/) ?? [settings.get('bootdisk')?.value];
  // A volume has a suffix only where the storage offers a choice of formats.
  const name = volume.replace(/^[\w.-]+:/, '');
  const raw = (options.get('format') ?? /\.(qcow2?|vmdk|qed)$/.exec(name)?.[1] ?? 'raw') === 'raw';
  return {
    label: key,
    // `vma extract` and Proxmox Backup Server name a disk for its place.
    files: [{ name, raw, aliases: [`disk-drive-${key}.raw`, `drive-${key}.img`] }],
    sizeBytes: sizeBytesOf(drive),
    bus: key.startsWith('scsi') ? (settings.get('scsihw')?.value ?? 'lsi') : key.replace(/\d+$/, ''),
    bootRank: order.includes(key) ? order.indexOf(key) : undefined,
  };
}

const NIC_MODELS = /^(virtio|e1000.*|i825.*|ne2k_.*|pcnet|rtl8139|vmxnet3)$/;

/** The model is mostly the key of the MAC, as in `virtio=BC:24:11:00:00:01`. */
function nicOf(settings: Settings, key: string): FoundNic {
  const options = optionsOf(settings, key, 'model');
  const [model = options.get('model'), mac = options.get('macaddr')] =
    options.pairs.find(([name = '']) => NIC_MODELS.test(name)) ?? [];
  if (!model) throw refusalAt(options.place, `${key} names no model of NIC`);
  const tag = options.get('tag');
  const vlan = tag === undefined ? undefined : wholeNumber(tag, `the VLAN of ${key}`, options.place);
  return { model, mac, network: options.get('bridge'), vlan, unplugged: isYes(options.get('link_down')) };
}

function notesOf(settings: Settings, sections: readonly string[], drives: readonly Drive[]): string[] {
  const snapshots = sections.filter((name) => !/^(pending$|special:)/i.test(name));
  const unused = keysLike(settings, /^unused\d+$/).map((key) => quoted(settings.get(key)?.value ?? ''));
  const notes: string[] = [];
  if (snapshots.length > 0)
    notes.push(`The disks come as they are now, without the snapshots ${snapshots.map(quoted).join(', ')}.`);
  if (sections.some((name) => /^pending$/i.test(name)))
    notes.push('The changes that were pending in Proxmox are left out.');
  if (unused.length > 0) notes.push(`The unused disks are left out: ${unused.join(', ')}.`);
  if (drives.some(isCloudInit))
    notes.push('The cloud-init drive is not carried over. The guest keeps what cloud-init has written to its disk.');
  return notes;
}

function droppedFrom(settings: Settings): string[] {
  const nics = keysLike(settings, /^net\d+$/).map((key) => optionsOf(settings, key));
  return [
    ...DROPPED.flatMap(([pattern, words]) => (keysLike(settings, pattern).length > 0 ? [words] : [])),
    ...(optionsOf(settings, 'smbios1').pairs.some(([name]) => name !== 'uuid') ? ['SMBIOS strings'] : []),
    ...(nics.some((nic) => isYes(nic.get('firewall'))) ? ["any rules of Proxmox's firewall"] : []),
  ];
}

function coresOf(settings: Settings): number {
  const count = (key: string): number | undefined => {
    const setting = settings.get(key);
    return setting && wholeNumber(setting.value, key, setting.place);
  };
  return count('vcpus') ?? (count('sockets') ?? 1) * (count('cores') ?? 1);
}

export function readProxmox(text: string, file: string): Found {
  const lines = text.split('\n');
  const end = lines.findIndex((line) => SECTION.test(line));
  const settings = parseSettings(end < 0 ? lines : lines.slice(0, end), file, SETTING, '"key: value"');
  const [rootfs, arch] = [settings.get('rootfs'), settings.get('arch')];
  if (rootfs) throw refusalAt(rootfs.place, 'it describes a container, not a virtual machine');
  if (arch) requireX86(arch.value, arch.place);
  const [drives, memory] = [drivesOf(settings), optionsOf(settings, 'memory', 'current')];
  const own = drives.filter((drive) => !isCloudInit(drive));
  const [, stray] = memory.pairs.filter(([name]) => name === 'current');
  if (stray) throw refusalAt(memory.place, 'memory must be one number of MiB');
  return {
    kind: 'proxmox',
    name: settings.get('name')?.value,
    uuid: optionsOf(settings, 'smbios1').get('uuid'),
    cores: coresOf(settings),
    memoryBytes: MIB * wholeNumber(memory.get('current') ?? DEFAULT_MEMORY, 'memory', memory.place),
    os: systemOf(settings.get('ostype')?.value),
    uefi: namesUefi(settings.get('bios')?.value, settings.get('bios')?.place ?? { file }),
    secureBoot: isYes(optionsOf(settings, 'efidisk0').get('pre-enrolled-keys')),
    tpm: settings.has('tpmstate0'),
    disks: own.filter((drive) => !isCdrom(drive)).map((drive) => diskOf(drive, settings)),
    nics: keysLike(settings, /^net\d+$/).map((key) => nicOf(settings, key)),
    cdroms: own.filter(isCdrom).map(({ volume }) => ({ file: /^(none|cdrom)$/.test(volume) ? undefined : volume })),
    dropped: droppedFrom(settings),
    notes: notesOf(
      settings,
      lines.flatMap((line) => SECTION.exec(line)?.[1] ?? []),
      drives,
    ),
  };
}
