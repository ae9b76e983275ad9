import { randomBytes } from 'node:crypto';
import { decodeTree, encodeTree } from './tree';

const file = (name: string, blobs = 0) => ({ name, bytes: blobs * 7, ids: Uint8Array.from(randomBytes(blobs * 32)) });

test('a tree is JSON with its files in order, and reads back the same', () => {
  const files = [file('a'), file('b [é].raw', 3), file('c', 1)];
  const tree = encodeTree(files.toReversed(), 0);
  expect(JSON.parse(String(tree)).nodes.map(({ content }: any) => content.join(''))).toEqual(
    files.map(({ ids }) => Buffer.from(ids).toString('hex')),
  );
  expect(decodeTree(tree)).toEqual(files);
});

test.each([[['a/b']], [['..']], [['']], [['a"']], [['a\n']], [['a', 'a']]])('the names %j are refused', (names) => {
  expect(() =>
    encodeTree(
      names.map((name) => file(name)),
      0,
    ),
  ).toThrow('cannot hold a file named');
});

test('folders are left out, and a name is not taken for a list', () => {
  const nodes = [
    { name: 'etc', type: 'dir', content: null },
    { name: '"content":[', type: 'file', content: [] },
  ];
  expect(decodeTree(Buffer.from(JSON.stringify({ nodes })))).toEqual([file('"content":[')]);
});

test.each(['["00"]', `["${'g'.repeat(64)}"]`, '["'])('the list %s is refused', (list) => {
  expect(decodeTree(Buffer.from(`{"nodes":[{"name":"a","type":"file","content":${list}}]}`))).toBeUndefined();
});
