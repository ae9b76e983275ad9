// Makes a run's QEMU, and makes it again for as long as it finds a disk locked.
//
// Nothing looks for a lock beforehand. QEMU's own open is the look, so a start with free disks pays nothing, and no lock
// can come between the two. Only after a refusal does a small process wait for the lock to go.
import type { Command } from '#libs/jail';
import { Failure } from '#libs/runtime';
import type { RunFolder } from '../../../runs/run-folder';
import { DiskInUse } from '../../../storage';
import { type HeldProcess, type Spawn } from '../../../system/process';

/** Refusals in a row after which no lock was to be seen. Storage that cannot lock at all gives those for ever. */
const MAX_UNEXPLAINED = 5;

export type LaunchSteps = Readonly<{
  /** Gets the files of the run ready, and says how to start it. */
  prepare: (signal: AbortSignal) => Promise<Command>;
  /** Undoes what `prepare` cannot do twice. */
  unprepare: () => Promise<void>;
  spawn: Spawn;
  awaitUnlocked: (signal: AbortSignal, onLocked: () => void) => Promise<void>;
}>;

export class Launcher {
  private hasSpawned = false;
  private unexplained = 0;

  constructor(
    private readonly folder: RunFolder,
    private readonly steps: LaunchSteps,
    private readonly signal: AbortSignal,
    private readonly onWaiting: (awaitsLock: true | undefined) => void,
  ) {}

  /** Gives a process that is yet to be released. Call it again only if the last one ended over a lock. */
  async spawn(): Promise<HeldProcess> {
    const { folder, signal } = this;
    if (this.hasSpawned) {
      await folder.forgetProcess();
      await this.steps.unprepare();
      await this.wait();
    } else {
      await folder.create();
    }
    // Whoever had the lock may have changed which files a disk consists of.
    const command = await this.prepare();
    this.hasSpawned = true;
    signal.throwIfAborted();
    return this.steps.spawn(command, folder.path, folder.file('output'));
  }

  /** To grow a disk takes its lock too. */
  private async prepare(): Promise<Command> {
    for (;;) {
      try {
        return await this.steps.prepare(this.signal);
      } catch (error) {
        if (!(error instanceof DiskInUse)) throw error;
        await this.wait();
      }
    }
  }

  private async wait(): Promise<void> {
    this.unexplained += 1;
    await this.steps.awaitUnlocked(this.signal, () => {
      this.unexplained = 0;
      if (!this.signal.aborted) this.onWaiting(true);
    });
    if (this.unexplained === 0) this.onWaiting(undefined);
    if (this.unexplained >= MAX_UNEXPLAINED)
      throw new Failure(
        'QEMU cannot lock its disk, though nothing else holds the lock. Check that its storage has locks.',
      );
  }
}
