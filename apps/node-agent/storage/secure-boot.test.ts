// On the files of Debian's OVMF. What the firmware makes of the result is in test/slow/windows.test.ts.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SECURE_BOOT_FILES, UEFI_FILES } from '#libs/runtime';
import { withoutSecureBoot, withSecureBoot } from './secure-boot';
import { readVariables, type Variable, withVariables } from './variable-store';

const BLANK = readFileSync(UEFI_FILES.blankVariables);
const ENROLLED = readFileSync(SECURE_BOOT_FILES.enrolledVariables);

const stock = (name: string): Variable => readVariables(ENROLLED)!.find((each) => each.name === name)!;

const valuesIn = (file: Buffer | undefined): Record<string, string> =>
  Object.fromEntries(readVariables(file!)!.map(({ name, data }) => [name, data.toString('hex')]));

const { PK, KEK, db, dbx, Boot0001, Boot0000 } = valuesIn(ENROLLED);

test("turning it on adds Microsoft's keys, and keeps the boot entries", () => {
  const installed = withVariables(BLANK, [stock('Boot0001'), stock('Boot0000')]);
  const secured = withSecureBoot(installed, ENROLLED)!;
  expect(valuesIn(secured)).toEqual({ Boot0001, Boot0000, PK, KEK, db, dbx, SecureBootEnable: '01' });
  expect(Buffer.from(db!, 'hex').includes('Microsoft Windows Production PCA')).toBe(true);
  expect(secured).toHaveLength(BLANK.length);
  expect(withSecureBoot(secured, ENROLLED)).toBeUndefined();
});

test("turning it off and on again loses nothing, and leaves a guest's own keys alone", () => {
  const own = withVariables(BLANK, ['PK', 'db', 'Boot0001', 'SecureBootEnable'].map(stock));
  readVariables(own)![1]!.data.fill(7);
  const off = withoutSecureBoot(own)!;
  expect(valuesIn(off)).toEqual({ ...valuesIn(own), SecureBootEnable: '00' });
  expect(withoutSecureBoot(off)).toBeUndefined();
  expect(valuesIn(withSecureBoot(off, ENROLLED))).toEqual(valuesIn(own));
});

test('a variable that was being replaced as the power went has its old value, unless the new one is whole', () => {
  const STATE = 2;
  const file = withVariables(BLANK, [stock('SecureBootEnable'), stock('SecureBootEnable')]);
  const next = readVariables(file)![0]!;
  next.data.fill(9);
  next.record[STATE] = 0x7f;
  readVariables(file)![0]!.record[STATE] = 0x3e;
  expect(valuesIn(file)).toEqual({ SecureBootEnable: '01' });
  next.record[STATE] = 0x3f;
  expect(valuesIn(file)).toEqual({ SecureBootEnable: '09' });
});

test('variables that are damaged or full never pass for secured, and still boot without', () => {
  const full = withVariables(BLANK, Array(Math.floor(0x3f000 / stock('db').record.length)).fill(stock('db')));
  for (let index = 0, last; (last = readVariables(full)!.find(({ name }) => name === 'db')); index++)
    last.record.writeUInt16LE(0x100 + index, 60);
  expect(() => withSecureBoot(full, ENROLLED)).toThrow('no room');
  for (const damaged of [randomBytes(BLANK.length), BLANK.subarray(0, 45), Buffer.alloc(0)]) {
    expect(() => withSecureBoot(damaged, ENROLLED)).toThrow('damaged');
    expect(withoutSecureBoot(damaged)).toBeUndefined();
  }
});
