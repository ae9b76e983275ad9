// Mounts file systems in the guest, each once and in a folder of its own.
import { Failure } from '#libs/runtime';
import { type Call, wordsOf } from './calls';
import { type Device, LVM, nameOf } from './devices';

/** The options for each type that can be read. A copy of an XFS has the UUID of the original. */
const OPTIONS: ReadonlyMap<string, string> = new Map([
  ['ext2', 'ro'],
  ['ext3', 'ro'],
  ['ext4', 'ro'],
  ['xfs', 'ro,nouuid'],
  ['btrfs', 'ro'],
  ['vfat', 'ro,utf8'],
  ['ntfs', 'ro'],
]);

const FAULTS: ReadonlyMap<string, string> = new Map([
  ['crypto_LUKS', 'it is encrypted'],
  ['BitLocker', 'it is encrypted'],
  [LVM, 'only the volumes in it can be read'],
]);

type Mount = Readonly<{ folder: string } | { fault: string }>;

export class Mounts {
  private readonly tried = new Map<string, Mount>();

  constructor(
    readonly call: Call,
    readonly devices: readonly Device[],
  ) {}

  async mount(device: Device, subvolume?: string): Promise<Mount> {
    const key = `${device.path}\0${subvolume ?? ''}`;
    const mount = this.tried.get(key) ?? (await this.mountAt(`/mnt/${this.tried.size}`, device, subvolume));
    this.tried.set(key, mount);
    return mount;
  }

  /** Shows it at `place` as well. */
  async attach(place: string, device: Device, subvolume?: string): Promise<void> {
    const mount = await this.mount(device, subvolume);
    if ('fault' in mount) throw new Failure(`Cannot read ${nameOf(device)}: ${mount.fault}`);
    const answer = await this.call('mount', '-o', 'bind', mount.folder, place);
    if (!answer.ok) throw new Failure(`Cannot read ${nameOf(device)}: ${wordsOf(answer)}`);
  }

  private async mountAt(folder: string, device: Device, subvolume?: string): Promise<Mount> {
    const { type, path, ids } = device;
    if (!OPTIONS.has(type)) return { fault: FAULTS.get(type) ?? 'that type is not supported' };
    const members = this.devices.filter((other) => other.type === type && other.ids.UUID === ids.UUID);
    const ofBtrfs = [...members.map((member) => `device=${member.path}`), ...(subvolume ? [subvolume] : [])];
    const options = [OPTIONS.get(type), ...(type === 'btrfs' ? ofBtrfs : [])].join(',');
    const answer = await this.call('mount_device', type, options, path, folder);
    return answer.ok ? { folder } : { fault: `it does not mount: ${wordsOf(answer).replace(/.* failed: /, '')}` };
  }
}
