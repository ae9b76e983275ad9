import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IS_ROOT } from '../../../../../libs/jail/jail.testing';
import { diskOf, runOf, TestHosts } from '../hosts.testing';
import { Monitor } from '../monitor';
import { PassedFiles } from './passed-files';

const hosts = new TestHosts();
let monitor: Monitor;
let files: PassedFiles;
let pid: number;

beforeAll(async () => {
  const host = await hosts.add();
  const run = runOf({ disks: [diskOf(randomUUID(), { sizeMiB: 1 })] });
  await host.boot(run);
  pid = host.pidOf(run);
  await host.stopAgent();
  monitor = new Monitor(host.folderOf(run), () => undefined);
  files = new PassedFiles(monitor);
});

afterAll(async () => {
  monitor.close();
  await hosts.remove();
});

function newFile(): string {
  const path = join(hosts.root, `a,b ${randomUUID()}`);
  writeFileSync(path, Buffer.alloc(4096));
  return path;
}

const timesOpen = (path: string): number =>
  readdirSync(`/proc/${pid}/fd`).filter((name) => readlinkSync(`/proc/${pid}/fd/${name}`) === path).length;

const open = (node: string, filename: string): Promise<unknown> =>
  monitor.call('blockdev-add', { driver: 'file', 'node-name': node, filename });

test('a jailed QEMU writes to files that it is passed, and holds each only as long as its node', async () => {
  const paths = [newFile(), newFile(), newFile()];
  await files.during(() => Promise.all(paths.map(async (path, i) => open(`n${i}`, await files.pass(path, 'write')))));
  expect(paths.map(timesOpen)).not.toContain(0);
  await monitor.human('qemu-io n1 "write -P 7 0 512"');
  expect(paths.map((path) => readFileSync(path)[0])).toEqual([0, 7, 0]);
  for (const i of paths.keys()) await monitor.call('blockdev-del', { 'node-name': `n${i}` });
  await files.drop();
  expect(paths.map(timesOpen)).toEqual([0, 0, 0]);
});

test('a file that is passed for reading cannot be opened for writing, and is not kept', async () => {
  const path = newFile();
  await expect(files.during(async () => open('n', await files.pass(path, 'read')))).rejects.toThrow('Could not');
  expect(timesOpen(path)).toBe(0);
});

test('what is not a plain file is refused by name', async () => {
  await expect(files.pass(join(hosts.root, 'none'), 'write')).rejects.toThrow(/cannot open .*none: No such file/);
  await expect(files.pass(hosts.root, 'read')).rejects.toThrow('is not a plain file');
});

(IS_ROOT ? test : test.skip)('root follows no link', async () => {
  const link = join(hosts.root, 'link');
  symlinkSync(newFile(), link);
  await expect(files.pass(link, 'read')).rejects.toThrow('symbolic links');
});
