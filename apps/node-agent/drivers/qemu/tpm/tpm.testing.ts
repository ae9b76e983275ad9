// Guests with a TPM that are no more than a boot sector. QEMU's qtest object writes to the TPM's registers in their stead.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { showToQemu } from '#libs/jail';
import { listenInFolder } from '../../../system/sockets';
import { qmp } from '../disks/disks.testing';
import { until } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';

/** cli; hlt */
export const HALT = [[0xfa, 0xf4]];

/** The registers of a command response buffer. */
const CRB = { locality: 0xfed40008, request: 0xfed40040, start: 0xfed4004c, buffer: 0xfed40080 };

const OWNER = '40000001';
const EMPTY_PASSWORD = '00000009' + '40000009' + '0000' + '00' + '0000';
const CODES = { evictControl: 0x120, createPrimary: 0x131, unseal: 0x15e, flushContext: 0x165 };

const hex = (value: number, bytes: number): string => value.toString(16).padStart(2 * bytes, '0');
const sized = (content: string): string => hex(content.length / 2, 2) + content;
const handleOf = (slot: number): string => hex(0x81000000 + slot, 4);

function commandOf(code: number, handles: string, parameters = '', session = EMPTY_PASSWORD): string {
  const body = handles + session + parameters;
  return (session ? '8002' : '8001') + hex(10 + body.length / 2, 4) + hex(code, 4) + body;
}

type Send = (command: string) => Promise<Buffer>;

function senderOn(socket: Socket): Send {
  const lines = createInterface(socket)[Symbol.asyncIterator]();
  const ask = async (line: string): Promise<string> => {
    socket.write(`${line}\n`);
    const { done, value } = await lines.next();
    if (done) throw new Error('QEMU has ended');
    return value.replace(/^OK ?(0x)?/, '');
  };
  return async (command) => {
    for (const register of [CRB.locality, CRB.request]) await ask(`writel ${register} 1`);
    await ask(`write ${CRB.buffer} ${command.length / 2} 0x${command}`);
    await ask(`writel ${CRB.start} 1`);
    await until("the TPM's answer", async () => parseInt(await ask(`readl ${CRB.start}`), 16) === 0);
    const answer = Buffer.from(await ask(`read ${CRB.buffer} 256`), 'hex');
    if (answer.readUInt32BE(6) !== 0) throw new Error(`The TPM answered 0x${hex(answer.readUInt32BE(6), 2)}`);
    return answer;
  };
}

async function connectTo(guest: Placed): Promise<Send> {
  const folder = guest.host.folderOf(guest.run);
  const server = await listenInFolder(folder, 'qtest.sock');
  await showToQemu(join(folder, 'qtest.sock'), 'socket');
  const connected = once(server, 'connection');
  const data = { addr: { type: 'unix', data: { path: 'qtest.sock' } }, server: false };
  await qmp(guest, 'chardev-add', { id: 'qtest', backend: { type: 'socket', data } });
  await qmp(guest, 'object-add', { 'qom-type': 'qtest', id: 'qtest', chardev: 'qtest', log: 'none' });
  const [socket] = (await connected) as [Socket];
  server.close();
  return senderOn(socket);
}

/** By run, since a QEMU takes only one qtest object in its life. */
const senders = new Map<string, Send>();

async function withTpm<T>(guest: Placed, use: (send: Send) => Promise<T>): Promise<T> {
  // Until then the firmware is using the TPM.
  await until('the boot sector', async () =>
    String(await qmp(guest, 'human-monitor-command', { 'command-line': 'info registers' })).includes('EIP=00007c02'),
  );
  const send = senders.get(guest.run.run) ?? (await connectTo(guest));
  senders.set(guest.run.run, send);
  return use(send);
}

/** Seals the secret in an object that the TPM keeps in that slot. */
export const seal = (guest: Placed, slot: number, secret: string): Promise<void> =>
  withTpm(guest, async (send) => {
    const sensitive = sized(sized('') + sized(Buffer.from(secret).toString('hex')));
    // Sealed data with SHA-256, bound to this TPM, and opened by a password that counts no failures.
    const template = sized('0008' + '000b' + '00000452' + sized('') + '0010' + sized(''));
    const made = await send(commandOf(CODES.createPrimary, OWNER, sensitive + template + sized('') + '00000000'));
    const object = made.toString('hex', 10, 14);
    await send(commandOf(CODES.evictControl, OWNER + object, handleOf(slot)));
    await send(commandOf(CODES.flushContext, object, '', ''));
  });

/** The secrets in the slots from 0 on, up to the first that is empty. */
export const unsealAll = (guest: Placed): Promise<string[]> =>
  withTpm(guest, async (send) => {
    for (const secrets: string[] = []; ;) {
      const answer = await send(commandOf(CODES.unseal, handleOf(secrets.length))).catch((error: unknown) => {
        if (!String(error).endsWith('0x018b')) throw error;
      });
      if (!answer) return secrets;
      secrets.push(answer.toString('utf8', 16, 16 + answer.readUInt16BE(14)));
    }
  });
