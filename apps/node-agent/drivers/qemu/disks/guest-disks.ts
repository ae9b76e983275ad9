// Keeps the disks of a guest that runs as its record says, and lets jobs change both.
//
// A job puts on record what it is about to leave in QEMU: `spare` nodes that no device is to have, the disks that it is
// `exporting`, and an `interlude` while it has the guest stopped. Whoever comes next clears those away, be it the job
// itself, the same job under a new agent, or the loop that steers the guest.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DiskSpec } from '#libs/control';
import { diskDevice } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { type Disks, deviceOptionsOf, type LiveGuest, requireNode, type Storage } from '../../../storage';
import { hasAnyCheckpoint } from '../../../storage/backups';
import { Turns } from '../../../system/turns';
import { goOnAfterInstant } from '../backups/instant';
import { endExport } from '../backups/leftovers';
import { Drives } from '../cdroms/drives';
import type { PassedFiles } from '../guest/passed-files';
import type { QemuProcess } from '../guest/qemu-process';
import { placeOf } from '../hardware/pci';
import { closeNodes, diskDevices } from './block-graph';
import { withoutClientsOf } from './clients';
import { endSave } from './memory-snapshot';
import { removeMoveJobs } from './move-mirrors';
import { endSwitch } from './switch';

/** To open or to flush a disk takes as long as its storage does. */
const COMMAND_TIMEOUT_MS = 600_000;
const LOOK_MS = 20;
const RETRY_MS = 200;

export class GuestDisks {
  /** Commands for work on disks, which wait for slow storage. It freezes nothing. */
  readonly live: LiveGuest = {
    qmp: (execute, args) => this.qemu.monitor.call(execute, args, COMMAND_TIMEOUT_MS),
    pass: (path, access) => this.files.pass(path, access),
    frozen: (work) => work(),
  };
  readonly drives: Drives = new Drives(this);
  /** Whether QEMU has bitmaps to store as it ends, as of the last look. */
  hasCheckpoints = false;
  private readonly steering = new Turns();
  private readonly jobs = new Turns();
  private jobCount = 0;
  private mayLackDevice = true;

  constructor(
    readonly qemu: QemuProcess,
    private readonly storage: Pick<Storage, 'disks'>,
    readonly files: PassedFiles,
  ) {}

  get disks(): Disks {
    return this.storage.disks;
  }

  private get isSettled(): boolean {
    return !this.mayLackDevice && this.jobCount === 0;
  }

  /** Whoever has the turn to steer decides whether the guest executes. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.steering.take(work);
  }

  onEvent(event: string): void {
    if (event === 'DEVICE_DELETED') this.mayLackDevice = true;
    if (event === 'RESUME' && this.qemu.folder.record.boot) void this.files.drop();
  }

  /** Runs one job at a time, each on a guest that has nothing left of an earlier one. */
  async runJob<T>(job: () => Promise<T>): Promise<T> {
    this.jobCount++;
    try {
      return await this.jobs.take(() => this.files.during(() => this.settle().then(job)));
    } finally {
      this.jobCount--;
      this.mayLackDevice = true;
      this.qemu.wake();
    }
  }

  /**
   * Ends an interlude, and waits until the spare nodes are closed. It gives up only when the guest or the agent stops, since
   * a job that failed before that could not say which disks the guest has.
   */
  async settle(): Promise<void> {
    for (;;) {
      try {
        await this.inTurn(() => this.endInterlude());
        while (!(await endExport(this)) || !(await this.closeSpare())) await sleep(LOOK_MS);
        return;
      } catch (error) {
        if (this.qemu.monitor.isClosed) throw error;
        this.qemu.wake();
        await sleep(RETRY_MS);
      }
    }
  }

  /** Call it with the turn to steer. The guest then executes, if it did before. */
  async endInterlude(): Promise<void> {
    const { folder, unlessEnding } = this.qemu;
    const { interlude } = folder.record;
    if (!interlude) return;
    const ending = async (): Promise<void> => {
      if ('file' in interlude) return endSave(this, interlude);
      if ('node' in interlude) return endSwitch(this, interlude);
      await goOnAfterInstant(this.qemu.monitor);
      this.qemu.note({ interlude: undefined });
    };
    await unlessEnding(this.files.during(ending));
  }

  /**
   * Call it with the turn to steer. It plugs in again a disk that the guest has let go of, long after its detach failed
   * or unasked. Says whether the guest is as its record says, with no job at work. Only then may it be saved or sent.
   */
  async mend(): Promise<boolean> {
    // An export that will not end must not keep the guest from being paused or shut down.
    if (this.jobCount > 0 || !(await endExport(this).catch(() => false)) || !(await this.closeSpare())) return false;
    if (this.mayLackDevice) {
      this.mayLackDevice = false;
      // It is tried again at the next step, and must not keep the guest from being paused or shut down meanwhile.
      await this.qemu.unlessEnding(this.review()).catch(() => (this.mayLackDevice = true));
    }
    return this.isSettled;
  }

  /** Gives the guest a device for a disk that QEMU has open, where its record says. */
  async plug(spec: DiskSpec): Promise<void> {
    const { hardware, diskBus } = this.qemu.folder.record.spec;
    if (!hardware) throw new Failure('Its hardware takes no disk while it runs. Restart it first.');
    const disk = this.disks.diskOf(spec);
    const options = deviceOptionsOf(spec.name, disk, await requireNode(disk, this.live), diskBus);
    await this.live.qmp('device_add', { ...options, ...placeOf(hardware, diskDevice(spec.name)) });
  }

  private async review(): Promise<void> {
    this.hasCheckpoints = await hasAnyCheckpoint(this.live);
    await this.plugMissing();
  }

  private async plugMissing(): Promise<void> {
    const { hardware, disks } = this.qemu.folder.record.spec;
    if (!hardware || disks.length < 2) return;
    const devices = await diskDevices(this.live);
    for (const spec of disks) if (!devices.has(spec.name)) await this.plug(spec);
  }

  private async closeSpare(): Promise<boolean> {
    const { folder, note } = this.qemu;
    const { spare } = folder.record;
    if (!spare) return true;
    if (!(await removeMoveJobs(this.live)) || !(await closeNodes(this.live, spare.nodes))) return false;
    if (folder.record.spare === spare) note({ spare: undefined, clients: withoutClientsOf(folder.record, spare.disk) });
    await this.files.drop();
    return true;
  }
}
