// Clears away what a backup has left in a guest's QEMU, going by the run's record alone.
import { unlessRefused } from '../disks/block-graph';
import type { DiskParts } from '../disks/parts';
import { removeKey } from '../migration/stream';
import { stopPreserving } from './preserve';

/** Says whether all is gone. If not, it is to be called again. */
export async function endExport({ qemu, live, files }: DiskParts): Promise<boolean> {
  const { exporting } = qemu.folder.record;
  if (!exporting) return true;
  await live.qmp('nbd-server-stop', {}).catch(unlessRefused);
  for (const disk of exporting) if (!(await stopPreserving(live, disk))) return false;
  await removeKey(qemu.monitor, qemu.folder.path);
  qemu.note({ exporting: undefined });
  await files.drop();
  return true;
}
