// Hands files to a QEMU that runs, and so can open none itself. Each goes into a set of descriptors, from which QEMU
// takes a copy when it opens `/dev/fdset/N`. A set is dropped as soon as no job and no node needs it, so that a
// file gives up its space once it is deleted. A node does: QEMU 7.2 opens its file again after a snapshot or a merge.
import { z } from 'zod';
import type { FileAccess } from '../../../system/send-file';
import { Turns } from '../../../system/turns';
import type { Monitor } from '../monitor';

const setSchema = z.object({ 'fdset-id': z.int() });
const setsSchema = z.array(setSchema.extend({ fds: z.array(z.unknown()) }));

const nodesSchema = z.array(z.object({ file: z.string() }));

export class PassedFiles {
  private users = 0;
  /** QEMU keeps only the last descriptor that it was sent, so one thing is done at a time. */
  private readonly turns = new Turns();

  constructor(private readonly monitor: Monitor) {}

  /** Names that `pass` gives are good until `work` ends. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.users++;
    try {
      return await work();
    } finally {
      this.users--;
      await this.drop();
    }
  }

  pass(path: string, access: FileAccess): Promise<string> {
    return this.turns.take(async () => {
      const added = setSchema.parse(await this.monitor.addFile({ path, access, direct: false }, {}));
      // From version 9.1 on, QEMU wants a descriptor that was opened just as it would open the file. A file system
      // that cannot do that is found out when QEMU asks for it.
      if (access !== 'append') await this.monitor.addFile({ path, access, direct: true }, added).catch(() => undefined);
      return `/dev/fdset/${added['fdset-id']}`;
    });
  }

  /** QEMU then has the tap open as the descriptor `name`. */
  passTap(tap: string, name: string): Promise<void> {
    return this.turns.take(async () => {
      await this.monitor.addFile({ path: tap, access: 'tap', direct: false }, { fdname: name }, 'getfd');
    });
  }

  /** QEMU 7.2 closes nothing while its guest is paused, so call this again when it goes on. It never rejects. */
  drop(): Promise<void> {
    const dropping = this.turns.take(async () => {
      if (this.users > 0) return;
      const sets = setsSchema.parse(await this.monitor.call('query-fdsets')).filter(({ fds }) => fds.length > 0);
      if (sets.length === 0) return;
      const nodes = nodesSchema.parse(await this.monitor.call('query-named-block-nodes', { flat: true }));
      for (const set of sets) {
        if (!nodes.some(({ file }) => file === `/dev/fdset/${set['fdset-id']}`))
          await this.monitor.callIfNeeded('remove-fd', { 'fdset-id': set['fdset-id'] });
      }
    });
    return dropping.catch(() => undefined);
  }
}
