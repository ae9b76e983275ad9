// Reads the form of a value. Its limits are the gateway's to judge.
import type { ForwardRequest } from '#libs/contract';

/** What was typed is wrong, whatever the state of the cluster. */
export class UsageError extends Error {}

export function expected(what: string): never {
  throw new UsageError(`Expected ${what}.`);
}

/** Every unit is binary, however it is spelled, as in QEMU. */
export function parseSizeMiB(text: string): number {
  const [, amount, unit = 'm'] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(?:i?b|i)?)?$/.exec(text.toLowerCase()) ?? [];
  if (amount === undefined) return expected('a size, such as 512, 512M or 1.5G');
  const sizeMiB = Number(amount) * 1024 ** ('kmgt'.indexOf(unit) - 1);
  return Number.isSafeInteger(sizeMiB) && sizeMiB > 0 ? sizeMiB : expected('a whole number of MiB, 1 or more');
}

export function parsePair(text: string): [key: string, value: string] {
  const split = text.indexOf('=');
  return split > 0 ? [text.slice(0, split), text.slice(split + 1)] : expected('KEY=VALUE');
}

export function parseForward(text: string): ForwardRequest {
  const [, host, guest, protocol] = /^(?:(\d+):)?(\d+)(?:\/(tcp|udp))?$/.exec(text.toLowerCase()) ?? [];
  if (guest === undefined) return expected('[HOST_PORT:]GUEST_PORT[/udp], such as 80, 8080:80 or 53/udp');
  return {
    guestPort: parsePort(guest, 1),
    hostPort: host === undefined ? null : parsePort(host, 0),
    protocol: protocol === 'udp' ? 'udp' : 'tcp',
  };
}

const parsePort = (digits: string, least: number): number =>
  Number(digits) >= least && Number(digits) <= 65_535 ? Number(digits) : expected(`a port from ${least} to 65535`);
