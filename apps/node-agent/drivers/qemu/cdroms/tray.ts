// What can be done to one CD drive of a QEMU that runs. Each step is safe to repeat.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import { type Qmp, unlessRefused } from '../disks/block-graph';
import { driveIdOf } from '../hardware/cdroms';

/** How long a guest that has locked its tray is given to let go of the disc, once it is asked. */
const UNLOCK_GRACE_MS = 3000;
const LOOK_MS = 100;

const blocksSchema = z.array(
  z.object({
    qdev: z.string().optional(),
    locked: z.boolean(),
    tray_open: z.boolean().optional(),
    inserted: z.object({ 'node-name': z.string() }).optional(),
  }),
);

/** `node` is that of its disc. */
type TrayState = Readonly<{ isOpen: boolean; isLocked: boolean; node: string | undefined }>;

export class Tray {
  private readonly id = driveIdOf(this.drive);

  constructor(
    private readonly guest: Qmp,
    private readonly drive: number,
  ) {}

  async look(): Promise<TrayState> {
    const block = blocksSchema.parse(await this.guest.qmp('query-block', {})).find(({ qdev }) => qdev === this.id);
    if (!block) throw new Failure(`The guest has no CD drive ${this.drive + 1}.`);
    return { isOpen: block.tray_open === true, isLocked: block.locked, node: block.inserted?.['node-name'] };
  }

  /** Presses its button. A guest that has locked it hears that, and may unmount the disc and open it. */
  async askToOpen(): Promise<void> {
    await this.guest.qmp('blockdev-open-tray', { id: this.id });
    const untilMs = performance.now() + UNLOCK_GRACE_MS;
    while (performance.now() < untilMs) {
      const { isOpen, isLocked } = await this.look();
      if (isOpen || !isLocked) return;
      await sleep(LOOK_MS);
    }
  }

  /** Opens it even if it is locked, and leaves it open. A disc is only read, so none can be harmed. */
  async takeOut(): Promise<void> {
    const { node } = await this.look();
    await this.guest.qmp('eject', { id: this.id, force: true });
    if (node !== undefined) await this.guest.qmp('blockdev-del', { 'node-name': node }).catch(unlessRefused);
  }

  /** Closing the tray is what tells the guest of the change. */
  async close(node?: string): Promise<void> {
    if (node !== undefined) await this.guest.qmp('blockdev-insert-medium', { id: this.id, 'node-name': node });
    await this.guest.qmp('blockdev-close-tray', { id: this.id });
  }
}
