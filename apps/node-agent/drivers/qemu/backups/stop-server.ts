// `nbd-server-stop` waits for its clients to go, in a loop that does not serve one which is still in its handshake. QEMU
// then hangs for good, and its guest with it. So the exports go first, and the server only once it has no client.
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { orIfAbsent } from '#libs/runtime';
import { type Qmp, unlessRefused } from '../disks/block-graph';

const exportsSchema = z.array(z.object({ id: z.string() }));

/** As the kernel's tables of sockets have them. */
const LISTENING = '0A';
const ESTABLISHED_OR_ARRIVING = ['01', '03', '08'];

/** A socket with no inode is either waiting to be accepted, or has been closed. */
async function hasClients(port: number): Promise<boolean> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => orIfAbsent('', readFile(`/proc/net/${name}`, 'utf8'))),
  );
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  return tables
    .flatMap((table) => table.split('\n'))
    .some((line) => {
      const [, local, , state = '', , , , , , inode] = line.trim().split(/\s+/);
      return (
        local?.endsWith(suffix) && state !== LISTENING && (inode !== '0' || ESTABLISHED_OR_ARRIVING.includes(state))
      );
    });
}

/** Says whether it has stopped. QEMU drops a client whose handshake takes over 10 s. With no `port`, no worker knows it. */
export async function stopServer({ qmp }: Qmp, port: number | undefined): Promise<boolean> {
  for (const { id } of exportsSchema.parse(await qmp('query-block-exports', {})))
    await qmp('block-export-del', { id, mode: 'hard' }).catch(unlessRefused);
  if (port !== undefined && (await hasClients(port))) return false;
  await qmp('nbd-server-stop', {}).catch(unlessRefused);
  return true;
}
