import { BlobIndex } from './blob-index';
import { idOf } from './format/names';
import type { PackedBlob } from './format/pack';

const id = (seed: number | string) => idOf(Buffer.from(String(seed)));
const blob = (seed: number): PackedBlob => ({
  id: id(seed),
  type: 'data',
  offset: 2 ** 31 + seed,
  length: 40,
  plainLength: seed,
  isCompressed: seed % 2 === 0,
});

test('every blob is found after the table has grown, and no other', () => {
  const index = new BlobIndex();
  const packs = [0, 1, 2, 3].map((pack) => ({
    id: id(`pack ${pack}`),
    blobs: Array.from({ length: 2500 }, (_, at) => blob(pack * 2500 + at)),
  }));
  for (const pack of packs) index.add(pack);
  const wanted = packs.flatMap(({ id: pack, blobs }) => blobs.map((each) => ({ ...each, pack })));
  expect(wanted.flatMap((each) => index.find('data', each.id).map((entry) => index.copyOf(entry)))).toEqual(wanted);
  expect([...index.packs()].flatMap(({ blobs }) => blobs)).toEqual(wanted);
  expect(index.find('data', `${id(7).slice(0, -2)}00`)).toEqual([]);
});

test('each copy of a blob is found, and a tree is not taken for data', () => {
  const index = new BlobIndex();
  for (const pack of ['a', 'b']) index.add({ id: pack, blobs: [blob(1)] });
  index.add({ id: 'c', blobs: [{ ...blob(1), type: 'tree' }] });
  const found = index.find('data', Buffer.from(id(1), 'hex'));
  expect(found.map((entry) => index.packOf(entry)).sort()).toEqual(['a', 'b']);
});
