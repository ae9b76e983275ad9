export type CachedImage = Readonly<{ name: string; bytes: number; usedAt: number }>;

export type Pressure = Readonly<{ maxBytes: number; freeBytes: number; minFreeBytes: number }>;

/** How much the cache must give up to be within its bound and to leave the disk enough. */
export function excessBytes(images: readonly CachedImage[], { maxBytes, freeBytes, minFreeBytes }: Pressure): number {
  const total = images.reduce((sum, { bytes }) => sum + bytes, 0);
  return Math.max(0, total - maxBytes, minFreeBytes - freeBytes);
}

/** The least recently used images that make up the excess, or all of them if they cannot. */
export function chooseEvictions(unneeded: readonly CachedImage[], excess: number): CachedImage[] {
  const evicted: CachedImage[] = [];
  let freed = 0;
  for (const image of [...unneeded].sort((a, b) => a.usedAt - b.usedAt)) {
    if (freed >= excess) break;
    evicted.push(image);
    freed += image.bytes;
  }
  return evicted;
}
