// Clears away what a backup has left in a guest's QEMU, going by the run's record alone.
import type { DiskParts } from '../disks/parts';
import { removeKey } from '../migration/stream';
import { stopPreserving } from './preserve';
import { stopServer } from './stop-server';

/** Says whether all is gone. If not, it is to be called again. */
export async function endExport({ qemu, live, files }: DiskParts): Promise<boolean> {
  const { exporting, exportPort } = qemu.folder.record;
  if (!exporting) return true;
  if (!(await stopServer(live, exportPort))) return false;
  for (const disk of exporting) if (!(await stopPreserving(live, disk))) return false;
  await removeKey(qemu.monitor, qemu.folder.path);
  qemu.note({ exporting: undefined, exportPort: undefined });
  await files.drop();
  return true;
}
