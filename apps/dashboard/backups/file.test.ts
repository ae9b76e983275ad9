import { execFileSync } from 'node:child_process';
import { Readable } from 'node:stream';
import { fileFrom } from './file';

const chunksOf = (...texts: (string | Buffer)[]) => Readable.from(texts.map((text) => Buffer.from(text)));

test('a file has the last part of its path as its name, and all its chunks', async () => {
  const sizes: number[] = [];
  const file = await fileFrom('/etc/my hosts', chunksOf('one', 'two'), (size) => sizes.push(size));
  expect([file.name, await file.text(), sizes]).toEqual(['my hosts', 'onetwo', [3, 6]]);
});

test.each([
  ['/etc/', 'etc.tar'],
  ['/', 'root.tar'],
  ['/srv/site.tar', 'site.tar'],
])('a tar from %s is named %s', async (path, name) => {
  const tar = execFileSync('tar', ['-cf', '-', '-C', __dirname, 'file.ts']);
  expect((await fileFrom(path, chunksOf(tar), () => undefined)).name).toBe(name);
});

test('a file that is too large is left to the command line', async () => {
  await expect(fileFrom('/big', chunksOf('one', 'two'), () => undefined, 5)).rejects.toThrow('drover backup get');
});
