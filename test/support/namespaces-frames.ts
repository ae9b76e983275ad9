// Ethernet frames as a guest might send them, and a way to put them on a tap with no guest.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { Lab, Namespace } from './namespaces';

/** What follows the two MACs of a frame: its type, then its content. */
export type Packet = Buffer;

const hex = (text: string): Buffer => Buffer.from(text.replace(/[: ]/g, ''), 'hex');
const word = (value: number): Buffer => Buffer.of(value >> 8, value & 255);
const quad = (address: string): Buffer => Buffer.from(address.split('.').map(Number));

export const udp = (from: number, to: number): Buffer => Buffer.concat([from, to, 8, 0].map(word));
export const icmpv6 = (type: number): Buffer => Buffer.concat([Buffer.of(type), Buffer.alloc(39)]);
export const ofType = (type: number): Packet => Buffer.concat([word(type), Buffer.alloc(46)]);
export const tagged = (type: number, packet: Packet): Packet => Buffer.concat([word(type), word(7), packet]);

export const arp = (mac: string, address: string): Packet =>
  Buffer.concat([hex('0806 0001 0800 06 04 0001'), hex(mac), quad(address), Buffer.alloc(6), quad('10.9.0.1')]);

export function ipv4(source: string, datagram: Buffer): Packet {
  const fields = [hex('4500'), word(20 + datagram.length), hex('0000 0000 40 11 0000'), quad(source), hex('ffffffff')];
  const header = Buffer.concat(fields);
  let sum = 0;
  for (let offset = 0; offset < header.length; offset += 2) sum += header.readUInt16BE(offset);
  header.writeUInt16BE(0xffff - (sum % 0xffff), 10);
  return Buffer.concat([hex('0800'), header, datagram]);
}

export function ipv6(protocol: 'udp' | 'icmp', content: Buffer): Packet {
  const addresses = ['fe80', 'ff02'].map((prefix) => hex(`${prefix}${'0'.repeat(27)}1`));
  const nextHeaderAndHops = Buffer.of(protocol === 'udp' ? 17 : 58, 255);
  return Buffer.concat([hex('86dd 6000 0000'), word(content.length), nextHeaderAndHops, ...addresses, content]);
}

/** The guest's end of a tap. A QEMU with no machine passes frames between the tap and a socket. */
export class Plug {
  private heard = '';

  private constructor(private readonly socket: Socket) {
    socket.on('data', (bytes) => (this.heard += bytes.toString('latin1'))).on('error', () => undefined);
  }

  /** `netdev` is the value of QEMU's option, for the id `net0`. */
  static async into(lab: Lab, host: Namespace, netdev: string): Promise<Plug> {
    const path = lab.socketPath();
    // QEMU is the client: as the server, 7.2 crashes on a frame that reaches the tap before it listens.
    const server = createServer().listen(path);
    await once(server, 'listening');
    const netdevs = [
      netdev,
      `stream,id=test,server=off,addr.type=unix,addr.path=${path}`,
      ...['net0', 'test'].map((id) => `hubport,id=${id}-port,hubid=0,netdev=${id}`),
    ];
    const qemu = ['qemu-system-x86_64', '-machine', 'none', '-nodefaults', '-display', 'none'];
    host.spawn([...qemu, ...netdevs.flatMap((each) => ['-netdev', each])]);
    const [socket] = await once(server, 'connection');
    server.close();
    return new Plug(socket);
  }

  /** Broadcasts a frame, with a label in its padding. */
  send(mac: string, packet: Packet, label: string): void {
    const frame = Buffer.concat([hex('ff'.repeat(6)), hex(mac), packet, Buffer.from(`<${label}>`)]);
    this.socket.write(Buffer.concat([word(0), word(frame.length), frame]));
  }

  hasHeard(label: string): boolean {
    return this.heard.includes(`<${label}>`);
  }
}
