// The .vmx file in the folder of a VM of ESXi, Workstation or Fusion.
import type { Found, FoundDisk, FoundNic } from './hardware';
import { refusalAt } from './machine';
import { keysLike, parseSettings, type Settings } from './settings';
import { isNo, isYes, MIB, namesUefi, requireX86, systemOf, uuidInVmwareGuest, wholeNumber } from './values';

const SETTING = /^([\w.:/@-]+)\s*=(.*)$/s;

/** In the order in which VMware's firmware is likely to find the system's disk. */
const BUSES = ['scsi', 'nvme', 'sata', 'ide'];

const DROPPED: readonly (readonly [RegExp, string])[] = [
  [/^pcipassthru\d+\.present$/, 'devices passed through from the host'],
  [/^sharedfolder\d+\.present$/, 'shared folders'],
  [/^sound\.present$/, 'sound'],
  [/^floppy\d+\.present$/, 'the floppy drive'],
];

export const isVmx = (text: string): boolean => /^[ \t]*(virtualHW|config)\.version[ \t]*=/im.test(text);

/** VMware writes a quote, a bar or a line end in a value as `|` and its code. */
function valueOf(settings: Settings, key: string): string | undefined {
  const [, inQuotes, bare] = /^"([^"]*)|^([^#]*)/.exec(settings.get(key)?.value ?? '') ?? [];
  const written = inQuotes ?? bare?.trim();
  return (
    written?.replace(/\|([\da-f]{2})/gi, (_all, hex: string) => String.fromCharCode(parseInt(hex, 16))) || undefined
  );
}

function countOf(settings: Settings, key: string): number | undefined {
  const setting = settings.get(key);
  return setting && wholeNumber(valueOf(settings, key) ?? '', key, setting.place);
}

const present = (settings: Settings, device: string): string[] =>
  keysLike(settings, new RegExp(`^${device}\\.present$`))
    .filter((key) => isYes(valueOf(settings, key)))
    .map((key) => key.replace('.present', ''));

function diskOf(settings: Settings, label: string, file: string): FoundDisk {
  const [name, controller = ''] = [valueOf(settings, `${label}.filename`), label.split(':')[0]];
  if (!name) throw refusalAt(settings.get(`${label}.present`)?.place ?? { file }, `the disk ${label} names no file`);
  const order =
    valueOf(settings, 'bios.hddorder')
      ?.toLowerCase()
      .split(/[\s,]+/) ?? [];
  const bus = controller.replace(/\d+$/, '');
  return {
    label,
    files: [{ name }],
    bus: bus === 'scsi' ? (valueOf(settings, `${controller}.virtualdev`) ?? 'buslogic') : bus,
    bootRank: order.includes(label) ? order.indexOf(label) : undefined,
  };
}

function nicOf(settings: Settings, nic: string): FoundNic {
  const get = (key: string): string | undefined => valueOf(settings, `${nic}.${key}`);
  const isStatic = get('addresstype')?.toLowerCase() === 'static';
  return {
    mac: isStatic ? get('address') : (get('generatedaddress') ?? get('address')),
    network: get('networkname') ?? get('dvs.portgroupid') ?? get('vnet') ?? get('connectiontype'),
    model: get('virtualdev') ?? 'vlance',
    unplugged: isNo(get('startconnected')),
  };
}

export function readVmx(text: string, file: string): Found {
  const settings = parseSettings(text.split('\n'), file, SETTING, 'key = "value"');
  const get = (key: string): string | undefined => valueOf(settings, key);
  requireX86(get('guestos'), settings.get('guestos')?.place ?? { file });
  const drives = BUSES.flatMap((bus) => present(settings, `${bus}\\d+:\\d+`));
  const isCdrom = (drive: string): boolean => /cdrom/i.test(get(`${drive}.devicetype`) ?? '');
  const [uuid, memoryMiB] = [get('uuid.bios'), countOf(settings, 'memsize')];
  return {
    kind: 'vmx',
    name: get('displayname'),
    uuid: uuid && uuidInVmwareGuest(uuid, countOf(settings, 'virtualhw.version')),
    cores: countOf(settings, 'numvcpus') ?? 1,
    memoryBytes: memoryMiB && memoryMiB * MIB,
    os: systemOf(get('guestos')),
    uefi: namesUefi(get('firmware'), settings.get('firmware')?.place ?? { file }),
    secureBoot: isYes(get('uefi.secureboot.enabled')),
    tpm: isYes(get('vtpm.present')),
    disks: drives.filter((drive) => !isCdrom(drive)).map((drive) => diskOf(settings, drive, file)),
    nics: present(settings, 'ethernet\\d+').map((nic) => nicOf(settings, nic)),
    cdroms: drives.filter(isCdrom).map((drive) => ({
      file: /image/i.test(get(`${drive}.devicetype`) ?? '') ? get(`${drive}.filename`) : undefined,
    })),
    dropped: DROPPED.filter(([pattern]) => keysLike(settings, pattern).some((key) => isYes(get(key)))).map(
      ([, words]) => words,
    ),
    notes: [],
  };
}

/** Workstation encrypts all but a few lines of such a file. */
export const isEncryptedVmx = (text: string): boolean => /^encryption\.keySafe[ \t]*=/im.test(text) && !isVmx(text);
