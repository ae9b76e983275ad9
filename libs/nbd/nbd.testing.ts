import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DH_PARAMETERS } from '../../apps/node-agent/drivers/qemu/migration/dh-parameters';
import { NbdClient } from './client';
import type { NbdTarget } from './handshake';
import type { ReadableDisk } from './server';

/** A raw file as a disk. It claims to know of no zeros. */
export const fileDisk = (path: string): ReadableDisk => ({
  bytes: statSync(path).size,
  async read(offset, length) {
    const file = await open(path);
    return (await file.read(Buffer.alloc(length), 0, length, offset).finally(() => file.close())).buffer;
  },
  extentAt: (_offset, length) => ({ length, isZero: false }),
});

export type QemuNbd = Readonly<{ target: NbdTarget; pid: number; stop(): Promise<void> }>;

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Exports an image with TLS, as a host does. `flags` are qemu-nbd's, and name the format. */
export async function startQemuNbd(image: string, ...flags: string[]): Promise<QemuNbd> {
  const dir = mkdtempSync(join(tmpdir(), 'drover-nbd-'));
  const target = { address: '127.0.0.1', port: await freePort(), key: randomBytes(32).toString('hex'), export: 'disk' };
  writeFileSync(join(dir, 'keys.psk'), `drover:${target.key}\n`);
  writeFileSync(join(dir, 'dh-params.pem'), DH_PARAMETERS);
  const tls = ['--object', `tls-creds-psk,id=tls,endpoint=server,dir=${dir}`, '--tls-creds=tls'];
  const place = [`--bind=${target.address}`, `--port=${target.port}`, '--export-name=disk'];
  const args = ['qemu-nbd', ...tls, ...place, '--persistent', '--shared=0', ...flags, image];
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
  let output = '';
  child.stderr.on('data', (chunk: Buffer) => (output += String(chunk)));
  const ended = once(child, 'close');
  const stop = async () => {
    child.kill();
    await ended;
    rmSync(dir, { recursive: true, force: true });
  };
  for (const deadline = Date.now() + 60_000; ; await sleep(15)) {
    try {
      (await NbdClient.connect(target)).close();
      return { target, pid: child.pid!, stop };
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await stop();
      throw new Error(`qemu-nbd did not start: ${output}`, { cause: error });
    }
  }
}
