import { BlockList, isIP } from 'node:net';
import { z } from 'zod';

/** A guest is not trusted, and what it says ends up in the log. */
const MAX_ADDRESSES = 32;

const unreachable = new BlockList();
unreachable.addSubnet('127.0.0.0', 8);
unreachable.addSubnet('169.254.0.0', 16);
unreachable.addAddress('::1', 'ipv6');
unreachable.addSubnet('fe80::', 10, 'ipv6');
// Only QEMU's user network still hands these out. One may come before DHCP has answered, and must not settle the guest.
unreachable.addSubnet('fec0::', 10, 'ipv6');

const interfacesSchema = z.array(
  z.object({ 'ip-addresses': z.array(z.object({ 'ip-address': z.string() })).default([]) }),
);

/** Reads the answer to `guest-network-get-interfaces`. IPv4 comes first, and otherwise the guest's order is kept. */
export function addressesIn(answer: unknown): string[] {
  const all = interfacesSchema.parse(answer).flatMap((nic) => nic['ip-addresses'].map((ip) => ip['ip-address']));
  const usable = (version: 4 | 6): string[] =>
    all.filter((ip) => isIP(ip) === version && !ip.includes('%') && !unreachable.check(ip, `ipv${version}`));
  return [...new Set([...usable(4), ...usable(6)])].slice(0, MAX_ADDRESSES);
}
