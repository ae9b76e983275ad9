import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { requireProgram } from '#libs/runtime';
import { MIB } from '.';
import { imageOf } from './image.testing';

const dir = mkdtempSync(join(tmpdir(), 'drover-iso-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const made = join(dir, 'made');
const run = (program: string, ...args: string[]) =>
  execFileSync(requireProgram(program), args, { cwd: dir, stdio: 'pipe' });

mkdirSync(join(dir, 'cd'));
writeFileSync(join(dir, 'cd/data'), randomBytes(2 * MIB));
copyFileSync('/usr/lib/ISOLINUX/isolinux.bin', join(dir, 'cd/isolinux.bin'));

const iso = (...options: string[]) => run('xorriso', '-as', 'mkisofs', '-no-pad', ...options, '-o', made, 'cd');
const hybrid = () => iso('-isohybrid-mbr', '/usr/lib/ISOLINUX/isohdpfx.bin', '-b', 'isolinux.bin', '-no-emul-boot');

beforeEach(() => rmSync(made, { force: true }));

describe.each([
  ['ISO 9660', iso],
  ['ISO 9660 with a partition table', hybrid],
  ['UDF', () => run('mkudffs', '--media-type=dvd', '--blocksize=2048', '--udfrev=1.02', made, '1536')],
])('an image of %s', (_kind, make) => {
  beforeEach(() => void make());

  test('is an ISO, unless it is said to be raw', async () => {
    expect(await imageOf(made)).toEqual({ path: made, format: 'iso', virtualMiB: 3 });
    expect(await imageOf(made, 'iso')).toMatchObject({ format: 'iso' });
    expect(await imageOf(made, 'raw')).toMatchObject({ format: 'raw' });
  });

  test.each([0.5, 0.1, 0.02])('is refused if only %d of it is there', async (part) => {
    truncateSync(made, Math.floor(statSync(made).size * part));
    await expect(imageOf(made)).rejects.toThrow(/^is cut short: it has \d+ bytes, but its (ISO 9660|UDF)/);
  });
});

test('a disk whose content is a hybrid ISO stays a disk', async () => {
  hybrid();
  run('qemu-img', 'convert', '-f', 'raw', '-O', 'vpc', '-o', 'subformat=fixed', made, 'disk.vhd');
  expect(await imageOf(join(dir, 'disk.vhd'))).toMatchObject({ format: 'vhd' });
});

test('a disk that is said to be an ISO is refused', async () => {
  run('qemu-img', 'create', '-f', 'qcow2', made, '1M');
  await expect(imageOf(made, 'iso')).rejects.toThrow(/^is not an ISO/);
});

test('an ISO in a tar is taken out of it', async () => {
  iso();
  run('tar', '-cf', 'made.tar', 'cd/isolinux.bin', 'made');
  const { path, format } = await imageOf(join(dir, 'made.tar'));
  expect(format).toBe('iso');
  run('cmp', path, made);
});
