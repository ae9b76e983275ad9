// Reads another platform's description of a machine into the nearest that drover can run. It does no I/O.
export { BadDescription, type FileReference, type Machine, type MachineDisk, quoted } from './machine';
export { type ManifestEntry, readManifest } from './ovf/manifest';
export { MAX_DESCRIPTION_BYTES, readDescription } from './read';
