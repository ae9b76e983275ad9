// A snapshot that has the guest's memory too. The guest is stopped for both, so they are of one instant. The memory's
// file gets its name last, which makes it the sign that all is whole.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Progress } from '#libs/control';
import type { Saving } from '../../../runs/run-record';
import { Save } from '../migration/save';
import { isFlowing, queryStream } from '../migration/stream';
import type { DiskParts } from './parts';

const LOOK_MS = 20;

export type MemorySnapshot = Readonly<{
  file: string;
  snapshotDisks: () => Promise<unknown>;
  onProgress: (progress: Progress) => void;
}>;

/** Lets the guest go on after a save, whether that is whole, has failed, or was left by an earlier agent. */
export async function endSave({ qemu, live }: DiskParts, { file, wasRunning }: Saving): Promise<void> {
  const { monitor, folder } = qemu;
  await monitor.call('migrate_cancel');
  while (isFlowing(await queryStream(monitor)) || (await monitor.state()) === 'finish-migrate') await sleep(LOOK_MS);
  const state = await monitor.state();
  // Only `cont` makes QEMU take up its disks again, so a guest that is to stay paused executes for an instant.
  if (state === 'postmigrate' || (state === 'paused' && wasRunning)) await live.qmp('cont', {});
  if (!wasRunning) await live.qmp('stop', {});
  // Storage that hangs must not keep the guest from being steered. The purge of the memory takes what this leaves.
  new Save(monitor, folder, file, () => undefined).removeDraft().catch(() => undefined);
  qemu.note({ interlude: undefined });
}

async function saveMemory(guest: DiskParts, { file, onProgress }: MemorySnapshot, signal: AbortSignal): Promise<void> {
  const { monitor, folder } = guest.qemu;
  const save = new Save(monitor, folder, file, () => undefined);
  try {
    await save.begin();
    for (;;) {
      signal.throwIfAborted();
      const progress = await save.advance();
      if (progress === 'whole') return;
      onProgress({ doing: 'saving its memory', doneBytes: progress.usefulBytes, totalBytes: null });
      await sleep(LOOK_MS);
    }
  } finally {
    await save.cut();
  }
}

type Steerable = DiskParts & Readonly<{ inTurn<T>(work: () => Promise<T>): Promise<T>; endInterlude(): Promise<void> }>;

export function snapshotWithMemory(guest: Steerable, snapshot: MemorySnapshot, signal: AbortSignal): Promise<void> {
  const { qemu, live } = guest;
  const take = async (): Promise<void> => {
    const wasRunning = (await qemu.monitor.state()) === 'running';
    await qemu.folder.update({ interlude: { file: snapshot.file, wasRunning } });
    await live.qmp('stop', {});
    await snapshot.snapshotDisks();
    await saveMemory(guest, snapshot, signal);
  };
  return guest.inTurn(() => qemu.unlessEnding(take()).finally(() => guest.endInterlude()));
}
