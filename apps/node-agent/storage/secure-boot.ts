// Whether OVMF checks signatures is up to its variables: it does if they hold keys, unless a switch among them is off.
// So the switch is set before each boot, and all else that the guest has stored stays, its own keys too.
import { readFile } from 'node:fs/promises';
import { Failure, hasSecureBoot, SECURE_BOOT_FILES } from '#libs/runtime';
import { files } from '../system/files';
import { readVariables, type Variable, withVariables } from './variable-store';

const SWITCH = 'SecureBootEnable';
const KEYS = ['PK', 'KEK', 'db', 'dbx'];

const isSwitch = ({ name }: Variable): boolean => name === SWITCH;

/** The variables with Secure Boot on, or undefined if they have that. Keys that they lack are taken from `enrolled`. */
export function withSecureBoot(file: Buffer, enrolled: Buffer): Buffer | undefined {
  const [own, stock] = [readVariables(file), readVariables(enrolled)];
  if (!own) throw new Failure('Its UEFI variables are damaged, so Secure Boot cannot be turned on.');
  const on = stock?.find(isSwitch);
  if (!stock || !on) throw new Failure("This host's firmware has no keys for Secure Boot.");
  const has = ({ key }: Variable): boolean => own.some((each) => each.key === key);
  const keys = stock.filter(({ name }) => KEYS.includes(name));
  // A guest with a platform key has chosen its other keys, even if that means none.
  const missing = keys.some((each) => each.name === 'PK' && has(each)) ? [] : keys.filter((each) => !has(each));
  if (missing.length === 0 && own.some(({ key, data }) => key === on.key && data.equals(on.data))) return undefined;
  return withVariables(file, [...own.filter(({ key }) => key !== on.key), ...missing, on]);
}

/** The variables with Secure Boot off, or undefined if they have that. */
export function withoutSecureBoot(file: Buffer): Buffer | undefined {
  const copy = Buffer.from(file);
  for (const { data } of readVariables(copy)?.filter(isSwitch) ?? []) data.fill(0);
  return copy.equals(file) ? undefined : copy;
}

function enrolledVariables(): Promise<Buffer> {
  if (hasSecureBoot()) return readFile(SECURE_BOOT_FILES.enrolledVariables);
  throw new Failure('This host has no firmware for Secure Boot. Run "drover setup", or install the package ovmf.');
}

/** Only for a boot. A guest that migrates or resumes brings its variables in its memory. */
export async function setSecureBoot(path: string, isOn: boolean): Promise<void> {
  const file = await files.readAt(path, 0, (await files.stat(path))?.bytes ?? 0);
  const changed = isOn ? withSecureBoot(file, await enrolledVariables()) : withoutSecureBoot(file);
  if (changed) await files.writeDurably(path, changed);
}

/** Only the firmware's code in System Management Mode may then write the flash, so a guest's kernel cannot swap the keys. */
export const SECURE_FLASH_ARGUMENTS = ['-machine', 'smm=on', '-global', 'driver=cfi.pflash01,property=secure,value=on'];
