import type { Disks, LiveGuest } from '../../../storage';
import type { PassedFiles } from '../guest/passed-files';
import type { QemuProcess } from '../guest/qemu-process';

/** What a step on the disks of a guest that runs works with. */
export type DiskParts = Readonly<{
  qemu: QemuProcess;
  disks: Disks;
  live: LiveGuest;
  files: PassedFiles;
}>;
