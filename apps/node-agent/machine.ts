// What an agent finds out about the machine that it runs on.
import { hash } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, readlinkSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { Failure } from '#libs/runtime';

export type HostSize = Readonly<{ cores: number; memoryMiB: number; coreRatio: number }>;

/** Guests are idle most of the time, so cores are shared. Memory never is. */
const DEFAULT_CORE_RATIO = 4;

const DISCARD_PORT = 9;

/** What this machine has for guests. An eighth of its memory, up to 4 GiB, is left to the machine itself. */
export function machineSize(): HostSize {
  const totalMiB = Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20;
  const memoryMiB = Math.floor(totalMiB - Math.min(totalMiB / 8, 4096));
  return { cores: availableParallelism(), memoryMiB, coreRatio: DEFAULT_CORE_RATIO };
}

/** The address that this machine uses to reach `url`, which others can most likely use to reach it. It sends nothing. */
export async function addressToward(url: string): Promise<string> {
  const socket = createSocket('udp4');
  try {
    socket.connect(DISCARD_PORT, new URL(url).hostname);
    await once(socket, 'connect');
    return socket.address().address;
  } catch {
    throw new Failure('Cannot tell which address other hosts reach this one at. Pass --migration-address.');
  } finally {
    socket.close();
  }
}

/**
 * Names where a host's forwards listen: one address, in one network namespace, of one running kernel. The address alone
 * will not do, since every machine has a 127.0.0.1 and the hosts of `drover up` share theirs.
 */
export function portSpaceOf(address: string): string {
  const parts = [readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), readlinkSync('/proc/self/ns/net'), address];
  return hash('sha256', parts.join(' ')).slice(0, 20);
}
