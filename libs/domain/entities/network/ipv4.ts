export type Range = Readonly<{ base: number; size: number; prefix: number }>;

/** It has the form of one, unlike a name. */
export const isAddress = (text: string): boolean => /^(\d{1,3}\.){3}\d{1,3}$/.test(text);

const toNumber = (address: string): number => address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);

export const toAddress = (value: number): string => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');

export function rangeOf(cidr: string): Range {
  const [address = '', bits = ''] = cidr.split('/');
  return { base: toNumber(address), size: 2 ** (32 - Number(bits)), prefix: Number(bits) };
}

/** What is wrong with a range as it was typed, if anything. */
export function faultOfCidr(cidr: string): string | null {
  const { base, size, prefix } = rangeOf(cidr);
  if (prefix < 8 || prefix > 30) return 'must have a prefix from 8 to 30';
  if (`${toAddress(base)}/${prefix}` !== cidr) return 'is not an IPv4 range';
  return base % size === 0
    ? null
    : `must start at the beginning of its range, ${toAddress(base - (base % size))}/${prefix}`;
}

/** The lowest and the highest address of a range are not for hosts. */
export const isUsable = ({ base, size }: Range, address: string): boolean =>
  toNumber(address) > base && toNumber(address) < base + size - 1;

export const overlap = (a: Range, b: Range): boolean => a.base < b.base + b.size && b.base < a.base + a.size;
