import { readFile } from 'node:fs/promises';
import { isIPv4 } from 'node:net';
import { Failure, messageOf, orIfAbsent } from '#libs/runtime';

export type Lease = Readonly<{ mac: string; address: string }>;

/** Reads dnsmasq's lines, `EXPIRY MAC ADDRESS ...`, and keeps the IPv4 leases in force. An expiry of 0 is never. */
function parseLeases(text: string, nowMs: number): Lease[] {
  return text.split('\n').flatMap((line) => {
    const [expiry = '', mac = '', address = ''] = line.trim().split(/\s+/);
    const inForce = expiry === '0' || Number(expiry) * 1000 > nowMs;
    return inForce && isIPv4(address) ? [{ mac: mac.toLowerCase(), address }] : [];
  });
}

export async function readLeases(files: readonly string[]): Promise<Lease[]> {
  const read = (file: string): Promise<string> =>
    orIfAbsent('', readFile(file, 'utf8')).catch((error: unknown) => {
      throw new Failure(`Cannot read the DHCP leases in ${file}: ${messageOf(error)}`);
    });
  const texts = await Promise.all(files.map(read));
  return texts.flatMap((text) => parseLeases(text, Date.now()));
}
