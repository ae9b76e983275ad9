// The CD drives of a guest that runs: it changes their discs as ordered, and takes out those that the guest ejects.
//
// QEMU leaves an ejected disc on its open tray, and closes that at a reset, so an installer would find its CD again. A
// tray may thus be open only for a moment, which just an event shows. One that opened while no agent listened is seen if
// it is still open.
import { z } from 'zod';
import type { MediumSpec, Progress, RunSpec } from '#libs/control';
import { type Ejection, isSameDisc } from '#libs/domain';
import { progressOn, usersOf } from '../../../storage';
import type { RunRecord } from '../../../runs/run-record';
import { Turns } from '../../../system/turns';
import { unlessRefused } from '../disks/block-graph';
import type { DiskParts } from '../disks/parts';
import { driveIdOf, mediumNodeOf, mediumOptionsOf } from '../hardware/cdroms';
import { Tray } from './tray';

const openedSchema = z.object({ id: z.string(), 'tray-open': z.literal(true) });

/** Those of discs that its spec still names. */
export const ejectionsOf = ({ ejected = [], spec }: RunRecord): Ejection[] =>
  ejected.filter((each) => isSameDisc(each, spec.cdroms?.[each.drive]));

export class Drives {
  private readonly turns = new Turns();
  /** The ids of the drives whose trays have opened since the last look. */
  private readonly opened = new Set<string>();
  private mayBeOpen = true;
  private fetching: readonly (MediumSpec | null)[] | undefined;

  constructor(private readonly guest: DiskParts) {}

  get progress(): Progress | undefined {
    return this.fetching && progressOn(this.guest.disks.images.pathsOf(usersOf(this.fetching)));
  }

  onEvent(event: string, data: unknown): void {
    const id = event === 'DEVICE_TRAY_MOVED' ? openedSchema.safeParse(data).data?.id : undefined;
    if (id === undefined) return;
    this.opened.add(id);
    this.mayBeOpen = true;
  }

  /** It does not wait, and is tried again at the next call if it fails. */
  takeOutEjected(): void {
    if (!this.mayBeOpen || this.isSwapping) return;
    this.mayBeOpen = false;
    void this.turns.take(() => this.review()).catch(() => (this.mayBeOpen = true));
  }

  /** Every new disc is fetched before any old one is taken out. */
  async change({ cdroms: wanted = [] }: RunSpec): Promise<void> {
    const { qemu, disks } = this.guest;
    const drives = [...wanted.keys()].filter(
      (each) => !isSameDisc(wanted[each], qemu.folder.record.spec.cdroms?.[each]),
    );
    const media = drives.map((drive) => wanted[drive] ?? null);
    await disks.images.holding(usersOf(media), async () => {
      const paths = await this.fetch(media);
      for (const [index, drive] of drives.entries())
        await this.turns.take(() => this.swap(drive, media[index], paths[index]));
    });
  }

  /** Until the change is on record, an open tray may be its doing, and the record may name another disc than is in. */
  private get isSwapping(): boolean {
    return this.guest.qemu.folder.record.changing?.field === 'cdroms' && !this.fetching;
  }

  private async fetch(media: readonly (MediumSpec | null)[]): Promise<(string | null)[]> {
    const { qemu, disks } = this.guest;
    const giveUp = new AbortController();
    this.fetching = media;
    try {
      return await qemu.unlessEnding(
        Promise.all(usersOf(media).map((user) => disks.images.fetch(user, giveUp.signal))),
      );
    } finally {
      this.fetching = undefined;
      giveUp.abort();
    }
  }

  private async swap(drive: number, medium?: MediumSpec | null, path?: string | null): Promise<void> {
    const { live } = this.guest;
    const tray = new Tray(live, drive);
    const file = path && (await live.pass(path, 'read'));
    await tray.askToOpen();
    await tray.takeOut();
    if (medium && file) {
      // An agent that died here may have left the node behind.
      await live.qmp('blockdev-del', { 'node-name': mediumNodeOf(drive, medium) }).catch(unlessRefused);
      await live.qmp('blockdev-add', mediumOptionsOf(drive, medium, file));
    }
    this.opened.delete(driveIdOf(drive));
    await tray.close(medium ? mediumNodeOf(drive, medium) : undefined);
  }

  private async review(): Promise<void> {
    const { qemu, live, files } = this.guest;
    for (const [drive, medium] of (qemu.folder.record.spec.cdroms ?? []).entries()) {
      const tray = new Tray(live, drive);
      const { isOpen, node } = await tray.look();
      if (medium && (isOpen || this.opened.has(driveIdOf(drive)))) {
        const others = ejectionsOf(qemu.folder.record).filter((each) => each.drive !== drive);
        qemu.note({ ejected: [...others, { drive, digest: medium.digest, insertion: medium.insertion }] });
        if (node !== undefined) await tray.takeOut().then(() => files.drop());
        qemu.wake();
      }
      this.opened.delete(driveIdOf(drive));
    }
  }
}
