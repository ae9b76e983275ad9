import { randomUUID } from 'node:crypto';
import type { DiskSpec, JobOrder } from '#libs/control';
import { bootFrom, bootWith, jobOf, kill, perform } from '../disks/disks.testing';
import type { TestHost } from '../hosts.testing';
import { newKey, type Placed } from '../migration/moves.testing';
import { fill, Series } from './backups.testing';

/** A guest, running or not, and its backups. */
export class Story {
  readonly series = new Series();
  private byte = 0;

  private constructor(
    public guest: Placed,
    public disks: DiskSpec[],
  ) {}

  /** It runs, and has had its first backup. */
  static async begin(host: TestHost, ...disks: DiskSpec[]): Promise<Story> {
    const story = new Story(
      await bootWith(host, disks),
      disks.map((disk) => ({ ...disk, exists: true })),
    );
    expect(await story.changes()).toEqual(disks.map(() => null));
    return story;
  }

  changes(): Promise<(number[] | null)[]> {
    return this.series.backUp(this.guest.host, this.disks);
  }

  write(block: number, name = 'root'): Promise<void> {
    return fill(this.guest, name, block, ++this.byte);
  }

  run(kind: JobOrder['kind'], more: Partial<JobOrder> = {}): Promise<unknown> {
    return perform(this.guest, jobOf(this.guest, kind, this.disks, more));
  }

  arrive(guest: Placed): void {
    this.guest = guest;
    this.disks = guest.run.spec.disks.map((disk) => ({ ...disk, copyOf: undefined, exists: true }));
  }

  async start(): Promise<void> {
    this.guest = await bootFrom(this.guest, this.disks);
  }

  stop(): Promise<void> {
    return kill(this.guest);
  }

  /** A bitmap reaches its file only when QEMU ends, so it takes a second run to leave one there that is not sound. */
  async crash(): Promise<void> {
    await this.stop();
    await this.start();
    await this.write(1);
    process.kill(this.guest.host.pidOf(this.guest.run), 'SIGKILL');
    await this.guest.host.endOf(this.guest.run);
  }

  grow(sizeMiB: number): Promise<unknown> {
    this.disks = this.disks.map((disk) => ({ ...disk, sizeMiB }));
    return this.run('grow');
  }
}

export const renamed = (disks: readonly DiskSpec[], more: Partial<DiskSpec> = {}): DiskSpec[] =>
  disks.map((disk) => ({ ...disk, id: randomUUID(), exists: false, ...more }));

export async function offer(host: TestHost, disks: DiskSpec[]): Promise<NonNullable<JobOrder['source']>> {
  const key = newKey();
  await host.driver.provide({ offers: [{ key, disks, files: [] }] });
  return { ...(await host.driver.survey()).offersAt!, key };
}
