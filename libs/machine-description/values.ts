// The values that all kinds of description share, in each way that they are written.
import type { System } from '#libs/instance-fields';
import { type Place, quoted, refusalAt } from './machine';

export const MIB = 2 ** 20;

export function wholeNumber(text: string, what: string, place: Place, least = 1): number {
  const value = /^\d+$/.test(text) ? Number(text) : NaN;
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw refusalAt(place, `${what} must be a whole number${least > 0 ? ' above 0' : ''}, not ${quoted(text)}`);
}

export function bytesOf(text: string, unitBytes: number, what: string, place: Place): number {
  const bytes = /^\d+(\.\d+)?$/.test(text) ? Math.ceil(Number(text) * unitBytes) : NaN;
  if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw refusalAt(place, `${what} must be a size above 0 and below 8 PiB, not ${quoted(text)}`);
}

/** The power of 1024, or of 1000, that a unit's first letter stands for. */
export const powerOf = (letter: string): number => 'bkmgtpe'.indexOf(letter.toLowerCase());

export const isYes = (text: string | undefined): boolean => /^(true|yes|on|1)$/i.test(text ?? '');
export const isNo = (text: string | undefined): boolean => /^(false|no|off|0)$/i.test(text ?? '');

/** An unknown word is refused, since a guest with the wrong firmware does not boot. */
export function namesUefi(word: string | undefined, place: Place): boolean {
  if (word === undefined || /^(sea)?bios$/i.test(word)) return false;
  if (/^(u?efi|ovmf)$/i.test(word)) return true;
  throw refusalAt(place, `${quoted(word)} is not a firmware that drover knows`);
}

/** In lower case with colons, if it is one that a NIC can have. */
export function macOf(text: string): string | undefined {
  const parts = /[:-]/.test(text) ? text.split(/[:-]/) : (text.match(/..?/g) ?? []);
  if (parts.length !== 6 || text.length < 11 || !parts.every((part) => /^[\da-f]{1,2}$/i.test(part))) return undefined;
  const mac = parts.map((part) => part.toLowerCase().padStart(2, '0')).join(':');
  return /^.[13579bdf]|^[0:]+$/.test(mac) ? undefined : mac;
}

/** With or without dashes, braces or spaces. */
export function uuidOf(text: string): string | undefined {
  const hex = text.replace(/[{}\s-]/g, '').toLowerCase();
  if (!/^[\da-f]{32}$/.test(hex) || /^0+$/.test(hex)) return undefined;
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** From this version of VMware's hardware on, the guest's SMBIOS is 2.7, which has the first three fields reversed. */
const FIRST_REVERSING_VERSION = 13;

/** VMware stores the bytes of the SMBIOS table, which is not how the guest shows them. */
export function uuidInVmwareGuest(text: string, hardwareVersion: number | undefined): string {
  const uuid = uuidOf(text);
  if (!uuid || (hardwareVersion ?? FIRST_REVERSING_VERSION) < FIRST_REVERSING_VERSION) return text;
  const reversed = (field: string): string => Buffer.from(field, 'hex').reverse().toString('hex');
  return uuid
    .split('-')
    .map((field, index) => (index < 3 ? reversed(field) : field))
    .join('-');
}

const LINUX =
  /linux|ubuntu|debian|centos|rhel|red ?hat|fedora|suse|sles|oracle|photon|coreos|rocky|alma|gentoo|mandr|^l2[46]$/i;

/** From the source's word for it, such as `windows9_64Guest` or `Debian_64`. */
export function systemOf(words: string | undefined): System | undefined {
  if (!words) return undefined;
  if (/(?<!dar)win|^w(xp|2k|vista)/i.test(words)) return 'windows';
  return LINUX.test(words) && !/solaris/i.test(words) ? 'linux' : 'other';
}

export function requireX86(words: string | undefined, place: Place): void {
  if (words && /(^|[^a-z])(arm|aarch64|ppc|s390|riscv|mips|sparc|loongarch)/i.test(words))
    throw refusalAt(place, `the machine is for ${quoted(words)}, and drover runs x86 guests`);
}
