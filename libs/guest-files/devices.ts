// The disks, partitions and LVM volumes that the guest sees, and the names that people and fstab have for them.
import { shown } from './calls';

export type Device = Readonly<{
  /** In the guest. */
  path: string;
  bytes: number;
  /** As blkid names it. It is empty if blkid knows of nothing there. */
  type: string;
  /** Whether it lies on the first disk, or in a volume group that does. */
  isSearched: boolean;
  hasPartitions: boolean;
  isSnapshot: boolean;
  partition?: string;
  volume?: Readonly<{ group: string; name: string }>;
  ids: Readonly<Record<'UUID' | 'LABEL' | 'PARTUUID' | 'PARTLABEL', string | undefined>>;
}>;

/** The type of a partition that holds volumes. */
export const LVM = 'LVM2_member';

const MAX_DEVICES = 256;
const ON_FIRST_DISK = /^\/dev\/vda(\d*)$/;

/** As udev and blkid write a byte that is not plain. */
const decode = (text: string): string =>
  text.replace(/\\x([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));

function parseDevice(paragraph: string): Device {
  const fields = new Map(
    [...paragraph.matchAll(/^(\w+)=(.*)$/gm)].map(([, name, value = '']) => [name, decode(value)]),
  );
  const [path = '', group, name, on = path] = ['DEVICE', 'GROUP', 'VOLUME', 'ON'].map((field) => fields.get(field));
  return {
    path,
    bytes: Number(fields.get('BYTES')) || 0,
    type: fields.get('ID_FS_TYPE') ?? '',
    isSearched: on.split(' ').some((each) => ON_FIRST_DISK.test(each)),
    hasPartitions: fields.has('ID_PART_TABLE_TYPE') && !fields.has('ID_FS_TYPE'),
    isSnapshot: !!fields.get('ORIGIN'),
    partition: ON_FIRST_DISK.exec(path)?.[1] || undefined,
    volume: group && name ? { group, name } : undefined,
    ids: {
      UUID: fields.get('ID_FS_UUID_ENC'),
      LABEL: fields.get('ID_FS_LABEL_ENC'),
      PARTUUID: fields.get('ID_PART_ENTRY_UUID'),
      PARTLABEL: fields.get('ID_PART_ENTRY_NAME'),
    },
  };
}

/** Reads what `list_partitions` and `list_volumes` print. */
export const parseDevices = (output: string): Device[] =>
  output
    .split('\n\n', MAX_DEVICES)
    .map(parseDevice)
    .filter(({ path }) => path !== '');

const mapperName = ({ group, name }: NonNullable<Device['volume']>): string =>
  [group, name].map((part) => part.replaceAll('-', '--')).join('-');

/** `name` is a partition's number, or a volume as NAME, GROUP/NAME or its path under /dev. */
export function isNamed({ partition, volume }: Device, name: string): boolean {
  if (!volume) return name === partition;
  const full = `${volume.group}/${volume.name}`;
  return [volume.name, full, `/dev/${full}`, mapperName(volume), `/dev/mapper/${mapperName(volume)}`].includes(name);
}

/** `source` is the first field of a line in fstab. */
export function isSource(device: Device, source: string): boolean {
  const [, tag, value = ''] =
    /^(\w+)="?(.*?)"?$/.exec(source) ?? /^\/dev\/disk\/by-(\w+)\/(.*)$/.exec(decode(source)) ?? [];
  if (tag) {
    const id = Object.entries(device.ids).find(([kind]) => kind === tag.toUpperCase())?.[1];
    return /uuid/i.test(tag) ? id?.toLowerCase() === value.toLowerCase() : id === value;
  }
  const partition = /^\/dev\/(?:(?:[hsv]|xv)da|nvme0n1p)(\d+)$/.exec(source)?.[1];
  return isNamed(device, partition ?? source);
}

export function nameOf({ partition, volume, type }: Device): string {
  const place = volume ? `volume ${volume.group}/${volume.name}` : partition ? `partition ${partition}` : 'the disk';
  return `${shown(place)} (${shown(type === 'crypto_LUKS' ? 'LUKS' : type || 'no known file system')})`;
}
