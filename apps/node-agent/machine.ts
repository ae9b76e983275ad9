// What an agent finds out about the machine that it runs on.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { availableParallelism, totalmem } from 'node:os';
import { Failure } from '#libs/runtime';
import type { HostSize } from './cluster/host-agent';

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
