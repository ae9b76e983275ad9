import { appendFileSync, chmodSync, cpSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hashRecipe, RECIPE as recipe } from '#libs/guest-files';
import { ensureTinyImage } from './tiny-image';

let copy: string;
beforeEach(() => cpSync(recipe, (copy = mkdtempSync(join(tmpdir(), 'drover-recipe-'))), { recursive: true }));
afterEach(() => rmSync(copy, { recursive: true }));

test('a recipe keeps its hash in another place and with other modes', async () => {
  chmodSync(join(copy, 'build.sh'), 0o600);
  expect(await hashRecipe(copy)).toBe(await hashRecipe(recipe));
});

test.each([
  ['edited', (file: string) => appendFileSync(file, '\n')],
  ['renamed', (file: string) => renameSync(file, `${file}2`)],
])('a recipe gets a new hash when a file is %s', async (_, change) => {
  change(join(copy, 'root/etc/init.d/boot'));
  expect(await hashRecipe(copy)).not.toBe(await hashRecipe(recipe));
});

test('an image that is cached is not built again', async () => {
  const image = await ensureTinyImage(() => undefined);
  const say = jest.fn();
  expect(await ensureTinyImage(say)).toBe(image);
  expect(say).not.toHaveBeenCalled();
});
