// Opens disk images from outside, however they are packed, and decides whether they are safe to hand to QEMU.
export { Bundle, type GivenFile } from './bundle';
export { MissingFile, openDisk, type OpenedDisk } from './chain';
export {
  BadImage,
  blaming,
  type DiskFormat,
  type DiskSource,
  FLATTEN,
  type ImageFormat,
  MIB,
  sizeInWords,
  type Slice,
  TooLarge,
} from './disk';
export { findDisks, whyNoDisk } from './find-disks';
export { readBootSigns } from './firmware';
export { decompressed, expectImage, prepareImage } from './image';
export { inspectOpenFile, peekDisk } from './inspect';
export { isIso } from './iso';
export { byBaseName, LIKENESS, matchesOf } from './names';
export { slicesOf, sourceArgument } from './nodes';
export { packerOf } from './packed';
export { faultOfQcow2Header, isQcow2 } from './qcow2';
export { ReaderProcess, serveReading, TooCostly } from './reader-process';
export { chunksOf, partOf, readStart, withSource } from './source';
export { isTar, listTar } from './tar';
export type { Member, UnpackOptions } from './unpacker';
export { vmdkReferences } from './vmdk-descriptor';
export { isZip, listZip } from './zip';
