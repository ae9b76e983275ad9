export const ENCODING = {
  raw: 0,
  hextile: 5,
  zlib: 6,
  tight: 7,
  zrle: 16,
  desktopSize: -223,
  pointerType: -257,
  scanCodes: -258,
  keyboardLights: -261,
  extendedDesktopSize: -308,
} as const;

const COMPRESSION_LEVELS = { from: -256, to: -247 };

/** QEMU is offered no other, so whatever it sends can be cut into messages. That also keeps out sound and clipboards. */
export const isRelayed = (encoding: number): boolean =>
  Object.values<number>(ENCODING).includes(encoding) ||
  (encoding >= COMPRESSION_LEVELS.from && encoding <= COMPRESSION_LEVELS.to);

export const PIXEL_FORMAT_BYTES = 16;

/** Takes a pixel format as it is on the wire. */
export const bytesPerPixel = (format: Buffer): number => format.readUInt8(0) / 8;

/** Tight leaves out the spare byte of a pixel that has eight bits for each colour. */
export const bytesPerTightPixel = (format: Buffer): number =>
  bytesPerPixel(format) === 4 && [4, 6, 8].every((at) => format.readUInt16BE(at) === 255) ? 3 : bytesPerPixel(format);
