import type { EntityKind } from '../../basics/kind';
import { copyOfMaps, IndexedRegistry } from '../../basics/registry';
import { count } from '../../basics/tally';
import { evolveVolume, type Location, type Volume, VOLUME_EVENTS, type VolumeFact } from './volume';

/** Stands for all the hosts of a shared pool. */
const EVERYWHERE = '';

const hostKey = (host: string): string => `host/${host}`;

/** One in the trash has given up its name. */
const nameOf = ({ id, name, project, trash }: Volume): Pick<Volume, 'name' | 'project'> => ({
  name: trash === null ? name : id,
  project,
});

function ownersOf({ instance, trash, host, behind }: Volume): string[] {
  const owner = instance ?? (trash && `trash/${trash}`);
  return [owner, host && hostKey(host), behind && `behind/${behind.backup}`].filter((key) => typeof key === 'string');
}

/** The volumes, with indexes by instance, trash entry, host and disk, and sums of what they take. */
export class Volumes extends IndexedRegistry<Volume> {
  /** By pool, and then by host. */
  private reserved = new Map<string, Map<string, number>>();
  private unattached = new Map<string, number>();
  private digests = new Map<string, number>();
  private disks = new Map<string, string>();
  #reservations = 0;

  constructor() {
    super(nameOf, ownersOf);
  }

  /** It grows whenever what is reserved may have changed. */
  get reservationRevision(): number {
    return this.#reservations;
  }

  get digestsInUse(): Iterable<string> {
    return this.digests.keys();
  }

  inTrash(entry: string): Volume[] {
    return this.of(`trash/${entry}`);
  }

  /** Those in a pool that is not shared. */
  on(host: string): Volume[] {
    return this.of(hostKey(host));
  }

  /** Those that an instant restore has yet to fill from this backup. */
  behind(backup: string): Volume[] {
    return this.of(`behind/${backup}`);
  }

  withDisk(disk: string): Volume | undefined {
    return this.get(this.disks.get(disk) ?? '');
  }

  reservedMiB(pool: string, host: string | null): number {
    return this.reserved.get(pool)?.get(host ?? EVERYWHERE) ?? 0;
  }

  /** The others count toward quota as disks of their instances. */
  unattachedMiB(project: string): number {
    return this.unattached.get(project) ?? 0;
  }

  override put(volume: Volume): void {
    const before = this.get(volume.id);
    if (before) this.tally(before, -1);
    if (before && nameOf(before).name !== nameOf(volume).name) this.rename(before, volume);
    super.put(volume);
    this.tally(volume, 1);
    if (reservationOf(before) !== reservationOf(volume)) this.#reservations += 1;
  }

  override delete(id: string): void {
    const before = this.get(id);
    if (before) this.tally(before, -1);
    super.delete(id);
    this.#reservations += 1;
  }

  override copyFrom(other: this): void {
    super.copyFrom(other);
    this.reserved = copyOfMaps(other.reserved);
    this.unattached = new Map(other.unattached);
    this.digests = new Map(other.digests);
    this.disks = new Map(other.disks);
  }

  private tally(volume: Volume, sign: 1 | -1): void {
    const { id, project, instance, trash, digest, movingTo } = volume;
    const sizeMiB = sign * (volume.sizeMiB ?? 0);
    if (volume.reserved) this.reserve(volume, sizeMiB + sign * volume.growingByMiB);
    if (movingTo) this.reserve(movingTo, sizeMiB);
    if (instance === null && trash === null) count(this.unattached, project, sizeMiB);
    if (digest !== null) count(this.digests, digest, sign);
    for (const disk of [volume.disk, ...volume.formerly, ...(movingTo ? [movingTo.disk] : [])]) {
      if (sign > 0) this.disks.set(disk, id);
      else if (this.disks.get(disk) === id) this.disks.delete(disk);
    }
  }

  private reserve({ pool, host }: Location, sizeMiB: number): void {
    const hosts = this.reserved.get(pool) ?? new Map<string, number>();
    count(hosts, host ?? EVERYWHERE, sizeMiB);
    if (hosts.size > 0) this.reserved.set(pool, hosts);
    else this.reserved.delete(pool);
  }
}

/** Equal for two states of a volume that hold the same room. */
export const reservationOf = (volume: Volume | undefined): string =>
  volume && !volume.removed && (volume.reserved || volume.movingTo)
    ? [volume.reserved, volume.pool, volume.host, volume.sizeMiB, volume.growingByMiB, volume.movingTo?.disk].join()
    : '';

export const VOLUME_KIND: EntityKind<Volume, VolumeFact, Volumes> = {
  events: VOLUME_EVENTS,
  evolve: evolveVolume,
  newRegistry: () => new Volumes(),
};
