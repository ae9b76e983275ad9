// A domain as `virsh dumpxml` prints it, or as it lies in /etc/libvirt/qemu.
import type { System } from '#libs/instance-fields';
import type { Found, FoundDisk, FoundNic } from './hardware';
import { bounded, type FileReference, quoted, refusalAt } from './machine';
import { bytesOf, isNo, isYes, namesUefi, powerOf, requireX86, systemOf, wholeNumber } from './values';
import type { Element } from './xml';

const DROPPED: Readonly<Record<string, string>> = {
  'devices/hostdev': 'devices passed through from the host',
  'devices/filesystem': 'shared folders',
  'devices/sound': 'sound',
  'devices/redirdev': 'USB redirection',
  'devices/smartcard': 'the smart card reader',
  'devices/shmem': 'shared memory',
  cputune: 'CPU pinning and tuning',
  'cpu/numa': 'the NUMA layout',
  'memoryBacking/hugepages': 'huge pages',
  sysinfo: 'SMBIOS strings',
  commandline: 'extra arguments for QEMU',
  launchSecurity: 'memory encryption',
};

/** `KB` is 1000 bytes, while `K` and `KiB` are 1024. */
function memoryBytesOf(memory: Element): number {
  const unit = memory.attribute('unit') ?? 'KiB';
  if (!/^(bytes?|b|[kmgtpe](i?b)?)$/i.test(unit))
    throw refusalAt(memory.place, `${quoted(unit)} is not a unit of memory`);
  const unitBytes = (/^.b$/i.test(unit) ? 1000 : 1024) ** powerOf(unit.charAt(0));
  return bytesOf(memory.text, unitBytes, 'the memory', memory.place);
}

const sourceOf = (holder: Element): string | undefined =>
  ['file', 'dev', 'volume', 'name'].map((key) => holder.first('source')?.attribute(key)).find(Boolean);

/** A disk, or a `backingStore`, and all below it. */
function filesOf(holder: Element | undefined): FileReference[] {
  const name = holder && sourceOf(holder);
  if (!holder || !name) return [];
  const format = (holder.first('driver') ?? holder.first('format'))?.attribute('type');
  return [{ name, raw: format === 'raw' }, ...filesOf(holder.first('backingStore'))];
}

const labelOf = (disk: Element): string =>
  disk.first('target')?.attribute('dev') ?? `the disk on line ${disk.place.line}`;

const BUSES_BY_PREFIX: Readonly<Record<string, string>> = { vd: 'virtio', sd: 'scsi', xv: 'xen' };

function busOf(disk: Element, domain: Element): string {
  const bus = disk.first('target')?.attribute('bus') ?? BUSES_BY_PREFIX[labelOf(disk).slice(0, 2)] ?? 'ide';
  if (bus !== 'scsi') return bus;
  const index = disk.first('address')?.attribute('controller') ?? '0';
  const model = domain
    .all('devices/controller')
    .find((each) => each.attribute('type') === 'scsi' && (each.attribute('index') ?? '0') === index)
    ?.attribute('model');
  return model?.startsWith('virtio') ? 'virtio-scsi' : (model ?? 'lsilogic');
}

function diskOf(disk: Element, domain: Element): FoundDisk {
  const [label, files, order] = [labelOf(disk), filesOf(disk), disk.first('boot')?.attribute('order')];
  if (files.length === 0) throw refusalAt(disk.place, `the disk ${quoted(label)} names no file, device or volume`);
  if (disk.first('encryption') ?? disk.first('source/encryption'))
    throw refusalAt(disk.place, `the disk ${quoted(label)} is encrypted. Decrypt it with \`qemu-img convert\``);
  const bootRank = order === undefined ? undefined : wholeNumber(order, 'the boot order', disk.place);
  return { label, files, bus: busOf(disk, domain), bootRank };
}

/** With no order given, libvirt boots the first by name on the bus that comes first in the file. */
function inDefaultOrder(disks: readonly FoundDisk[]): FoundDisk[] {
  const groupOf = (disk: FoundDisk): number => disks.findIndex(({ bus }) => bus === disk.bus);
  return [...disks].sort(
    (a, b) => groupOf(a) - groupOf(b) || a.label.length - b.label.length || a.label.localeCompare(b.label, 'en'),
  );
}

function nicOf(nic: Element): FoundNic {
  const tag = nic.first('vlan/tag')?.attribute('id');
  return {
    mac: nic.first('mac')?.attribute('address'),
    network: ['network', 'bridge', 'dev'].map((key) => nic.first('source')?.attribute(key)).find(Boolean),
    vlan: tag === undefined ? undefined : wholeNumber(tag, 'the VLAN', nic.place, 0),
    model: nic.first('model')?.attribute('type') ?? 'rtl8139',
    unplugged: nic.first('link')?.attribute('state') === 'down',
  };
}

function systemIn(domain: Element): System | undefined {
  const id = domain.first('metadata/libosinfo/os')?.attribute('id');
  if (id)
    return systemOf(id) === 'windows' ? 'windows' : /bsd|solaris|haiku|dos|netware|macos/i.test(id) ? 'other' : 'linux';
  return domain.first('features/hyperv') ? 'windows' : undefined;
}

/** A loader that is `secure` only can enforce Secure Boot. It does so if its variables have keys. */
function hasSecureBoot(domain: Element): boolean {
  const feature = (name: string): string | undefined =>
    domain
      .all('os/firmware/feature')
      .find((each) => each.attribute('name') === name)
      ?.attribute('enabled');
  if (isNo(feature('secure-boot')) || isNo(feature('enrolled-keys'))) return false;
  if (isYes(feature('secure-boot')) || isYes(feature('enrolled-keys'))) return true;
  const template = domain.first('os/nvram')?.attribute('template');
  if (template) return /secboot|[.-]ms[.-]/i.test(template);
  return isYes(domain.first('os/loader')?.attribute('secure'));
}

function coresOf(domain: Element): number | undefined {
  const vcpu = domain.first('vcpu');
  return vcpu && wholeNumber(vcpu.attribute('current') ?? vcpu.text, 'the number of CPUs', vcpu.place);
}

export function readLibvirt(domain: Element): Found {
  if (domain.textOf('os/type') === 'exe')
    throw refusalAt(domain.place, 'it describes a container, not a virtual machine');
  requireX86(domain.first('os/type')?.attribute('arch'), domain.first('os/type')?.place ?? domain.place);
  const disks = bounded(domain.all('devices/disk'), 'disks', domain.place);
  const drives = (...kinds: string[]): Element[] =>
    disks.filter((disk) => kinds.includes(disk.attribute('device') ?? 'disk'));
  const [memory, loader] = [domain.first('memory') ?? domain.first('currentMemory'), domain.first('os/loader')];
  const isKernelOutside = domain.textOf('os/kernel') !== undefined;
  return {
    kind: 'libvirt',
    name: domain.textOf('name'),
    uuid: domain.textOf('uuid'),
    cores: coresOf(domain),
    memoryBytes: memory && memoryBytesOf(memory),
    os: systemIn(domain),
    uefi:
      namesUefi(domain.first('os')?.attribute('firmware'), (domain.first('os') ?? domain).place) ||
      loader?.attribute('type') === 'pflash' ||
      /ovmf|edk2/i.test(loader?.text ?? ''),
    secureBoot: hasSecureBoot(domain),
    tpm: domain.first('devices/tpm') !== undefined,
    disks: inDefaultOrder(drives('disk', 'lun').map((disk) => diskOf(disk, domain))),
    nics: domain.all('devices/interface').map(nicOf),
    cdroms: drives('cdrom').map((drive) => ({ file: sourceOf(drive) })),
    dropped: [
      ...Object.entries(DROPPED).flatMap(([path, words]) => (domain.first(path) ? [words] : [])),
      ...drives('floppy').map(() => 'the floppy drive'),
      ...domain.all('devices/disk/shareable').map(() => 'the sharing of disks'),
    ],
    notes: isKernelOutside ? ['It booted a kernel from its host. Here it needs a boot loader on its disk.'] : [],
  };
}
