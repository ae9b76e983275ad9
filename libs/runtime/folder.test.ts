import { type ChildProcess, spawn } from 'node:child_process';
import { mkdtemp, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { once } from '../../test/support/limit';
import { Failure } from './failure';
import { claimFolder, holderOf } from './folder';

let parent: string;
let dir: string;
const children: ChildProcess[] = [];

beforeEach(async () => {
  parent = await mkdtemp(join(tmpdir(), 'drover-folder-'));
  dir = join(parent, 'cluster');
});

afterEach(async () => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  await rm(parent, { recursive: true });
});

const inUse = (path: string, pid?: number): Failure => new Failure(`The folder ${path} is in use by process ${pid}.`);

/** Holds the folder from another process, which loads this library from its source. */
async function holdElsewhere(): Promise<ChildProcess> {
  const script = `
    const { transpile } = require('typescript');
    require.extensions['.ts'] = (module, file) =>
      module._compile(transpile(fs.readFileSync(file, 'utf8'), { module: 'commonjs', target: 'es2023' }), file);
    require('./folder').claimFolder(process.argv[1]).then(() => console.log('held'));
    process.stdin.resume();`;
  const child = spawn(process.execPath, ['-e', script, dir], { cwd: __dirname, stdio: ['pipe', 'pipe', 'inherit'] });
  children.push(child);
  await once(child.stdout, 'data');
  return child;
}

test('a new folder is private, and is held until it is released', async () => {
  expect(await holderOf(dir)).toBeUndefined();
  const claim = await claimFolder(dir);
  expect((await stat(dir)).mode & 0o777).toBe(0o700);
  expect(await holderOf(dir)).toBe(process.pid);
  await claim.release();
  await claim.release();
  expect(await holderOf(dir)).toBeUndefined();
});

test('a held folder is refused under any name, until its holder is killed', async () => {
  const holder = await holdElsewhere();
  const link = join(parent, 'link');
  await symlink(dir, link);
  await expect(claimFolder(link)).rejects.toEqual(inUse(link, holder.pid));

  holder.kill('SIGKILL');
  await once(holder, 'exit');
  expect(await holderOf(dir)).toBeUndefined();
  await (await claimFolder(dir)).release();
});

test('of many claims at once, one wins', async () => {
  const claims = await Promise.allSettled(Array.from({ length: 8 }, () => claimFolder(dir)));
  for (const claim of claims) if (claim.status === 'fulfilled') await claim.value.release();
  const refusals = claims.flatMap((claim) => (claim.status === 'rejected' ? [claim.reason] : []));
  expect(refusals).toEqual(Array(7).fill(inUse(dir, process.pid)));
});

test('a child does not inherit the lock', async () => {
  const claim = await claimFolder(dir);
  children.push(spawn('sleep', ['600']));
  await claim.release();
  await (await claimFolder(dir)).release();
});

test('a pid that has passed to another process is not the holder', async () => {
  await (await claimFolder(dir)).release();
  await writeFile(join(dir, 'lock'), `${process.pid} 1\n`);
  expect(await holderOf(dir)).toBeUndefined();
});

test('a file in the way gets one line', async () => {
  await writeFile(dir, '');
  await expect(claimFolder(dir)).rejects.toEqual(new Failure(`Cannot use the folder ${dir}: it is a file.`));
  await expect(claimFolder(join(dir, 'below'))).rejects.toThrow('a part of its path is a file');
});
