// Whose program is at the other end of a connection to 127.0.0.1. Linux lists every socket with its owner.
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';
import { orIfAbsent } from '#libs/runtime';

const ESTABLISHED = '01';

/** An IPv4 address is one word in the machine's byte order. In IPv6's table it is the last of four. */
function endOf(address: string, port: number): string {
  const bytes = Buffer.from(address.split('.').map(Number));
  const word = endianness() === 'LE' ? bytes.reverse() : bytes;
  return `${word.toString('hex')}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
}

const MAPPED = new RegExp(`^0{16}${endianness() === 'LE' ? 'FFFF0000' : '0000FFFF'}`);

/** A socket that has been closed is listed as root's, so only one that is established counts. */
export async function userOfPeer(socket: Socket): Promise<number | undefined> {
  const { remoteAddress = '', remotePort = 0, localAddress = '', localPort = 0 } = socket;
  const wanted = [endOf(remoteAddress, remotePort), endOf(localAddress, localPort), ESTABLISHED].join(' ');
  for (const table of ['tcp', 'tcp6']) {
    for (const line of (await orIfAbsent('', readFile(`/proc/net/${table}`, 'latin1'))).split('\n')) {
      const [, from = '', to = '', state, , , , user] = line.trim().split(/\s+/);
      if ([from.replace(MAPPED, ''), to.replace(MAPPED, ''), state].join(' ') === wanted) return Number(user);
    }
  }
  return undefined;
}
