// Finds a machine, and its disks, in the files that someone brings from another platform.
export { verifyChecksums } from './checksums';
export type { OpenedMachine } from './machine';
export { openMachine, type OpenOptions } from './open';
export { previewMachine, type Reference, referencesOf, summaryOf } from './preview';
