// Decides whether a disk image from outside is safe to hand to QEMU, and turns it into qcow2.
export { BadImage, type DiskFormat, type ImageFormat, MIB } from './disk';
export { inspectFile, inspectImage, inspectOpenFile } from './inspect';
export { isIso } from './iso';
export { unpack } from './packed';
export { faultOfQcow2Header, isQcow2 } from './qcow2';
export { checkQcow2, convertToQcow2 } from './qemu-img';
