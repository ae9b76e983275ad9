import { hash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';

/**
 * Names where a host's forwards listen: one address, in one network namespace, of one running kernel. The address alone
 * will not do, since every machine has a 127.0.0.1 and the hosts of `drover up` share theirs.
 */
export function portSpaceOf(address: string): string {
  const parts = [readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), readlinkSync('/proc/self/ns/net'), address];
  return hash('sha256', parts.join(' ')).slice(0, 20);
}
