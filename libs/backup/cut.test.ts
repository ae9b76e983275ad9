import { createHash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { cutAtEntries } from './cut';
import { entryOf, packSealed } from './sealed-tar';

const MIB = 2 ** 20;
const IMAGE = randomBytes(2 * MIB + 700);

const tarOf = (...contents: Buffer[]) => buffer(packSealed(contents.map((each, index) => entryOf(`f${index}`, each))));

async function piecesOf(tar: Buffer, chunkBytes = 65_536): Promise<Buffer[]> {
  const count = Math.ceil(tar.length / chunkBytes);
  const chunks = Array.from({ length: count }, (_, index) =>
    tar.subarray(index * chunkBytes, (index + 1) * chunkBytes),
  );
  return Readable.from(cutAtEntries(Readable.from(chunks))).toArray();
}

const hashOf = (piece: Buffer) => createHash('sha256').update(piece).digest('hex');

test.each([511, 4099, 8 * MIB])(
  'the pieces are the archive, if it arrives in chunks of %d bytes',
  async (chunkBytes) => {
    const tar = await tarOf(Buffer.from('small'), Buffer.alloc(0), randomBytes(MIB + 1));
    const pieces = await piecesOf(tar, chunkBytes);
    expect(Buffer.concat(pieces).equals(tar)).toBe(true);
    expect(pieces.slice(0, 6).map(({ length }) => length)).toEqual([512, 512, 512, 512, MIB, 512]);
  },
);

test('an entry gives the same pieces, however much has been added before it', async () => {
  const had = new Set((await piecesOf(await tarOf(randomBytes(100), IMAGE))).map(hashOf));
  const next = await piecesOf(await tarOf(randomBytes(5000), IMAGE));
  const added = Buffer.concat(next.filter((piece) => !had.has(hashOf(piece))));
  expect(added.length).toBeGreaterThan(5000);
  expect(added.length).toBeLessThan(8000);
});

test('a size in binary, as an entry of 8 GiB has, is understood', async () => {
  const tar = await tarOf(randomBytes(1024));
  tar.fill(0, 124, 136).writeUInt32BE(1024, 132);
  tar[124] = 0x80;
  expect((await piecesOf(tar))[1]).toHaveLength(1024);
});

test('what is cut short, or is no archive, loses no byte', async () => {
  for (const bytes of [(await tarOf(IMAGE)).subarray(0, MIB + 999), randomBytes(100_001), Buffer.alloc(0)])
    expect(Buffer.concat(await piecesOf(bytes)).equals(bytes)).toBe(true);
});
