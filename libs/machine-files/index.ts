// Finds a machine, and its disks, in the files that someone brings from another platform.
export { verifyChecksums } from './checksums';
export type { OpenedMachine } from './machine';
export { previewMachine, type Reference, referencesOf, summaryOf } from './preview';
export { expectMachine, readMachine } from './read-machine';
