// From a key to its change on the screen, through drover and at a bare QEMU's own VNC port. The guest is a boot sector
// that draws each key, so that little but the way there and back is timed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { type Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWebSocketStream } from 'ws';
import { routes } from '#libs/contract';
import { emptyMachine, QEMU } from '#libs/jail';
import { Failure, waitAtMost } from '#libs/runtime';
import { freePort } from '../../../apps/node-agent/system/sockets';
import { typedOn, typewriterDisk, VncViewer } from '../../support/vnc';
import { type BenchCluster, DROVER, withCluster } from '../cluster';
import { median, percentile } from '../report';

const ROUNDS = 100;
const LOOPBACK = '127.0.0.1';
const FIRST_VNC_PORT = 5900;

const tenths = (ms: number): number => Number(ms.toFixed(1));

async function timeKeys(socket: Duplex): Promise<{ medianMs: number; p95Ms: number }> {
  const viewer = await VncViewer.open(socket, { encoding: 'hextile' });
  await new Promise<void>((drawn) => (viewer.onDrawn = drawn));
  await sleep(1000);
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    // QEMU looks at the screen on a timer, which a steady pace would fall in step with.
    await sleep(60 + ((round * 37) % 60));
    const before = typedOn(viewer);
    const shown = new Promise<void>((done) => {
      viewer.onDrawn = () => {
        if (typedOn(viewer) > before) done();
      };
    });
    const began = performance.now();
    viewer.press('x');
    if (!(await waitAtMost(10_000, shown))) throw new Failure('A key never showed on the screen.');
    times.push(performance.now() - began);
  }
  socket.destroy();
  return { medianMs: tenths(median(times)), p95Ms: tenths(percentile(times, 95)) };
}

async function timeBare(dir: string, accelerator: 'kvm' | 'emulated'): ReturnType<typeof timeKeys> {
  const [disk, port] = [join(dir, 'typewriter.img'), await freePort(LOOPBACK)];
  await writeFile(disk, typewriterDisk());
  const qemu = spawn(QEMU, [
    ...emptyMachine(accelerator, { machine: 'q35', cpu: 'max' }),
    ...['-m', '32', '-device', 'VGA', '-serial', 'stdio', '-drive', `file=${disk},format=raw,if=virtio`],
    ...['-vnc', `${LOOPBACK}:${port - FIRST_VNC_PORT}`],
  ]);
  try {
    if (!(await waitAtMost(60_000, once(qemu.stdout, 'data')))) throw new Failure('Bare QEMU did not boot.');
    return await timeKeys(connect(port, LOOPBACK).setNoDelay());
  } finally {
    qemu.kill('SIGKILL');
  }
}

async function timeThroughCli(dir: string, ref: string): ReturnType<typeof timeKeys> {
  const cli = spawn(DROVER, ['--dir', dir, 'instance', 'vnc', ref, '--port', '0']);
  try {
    const lines: unknown[] = await once(createInterface(cli.stdout), 'line');
    return await timeKeys(connect(Number(new URL(String(lines[0])).port), LOOPBACK).setNoDelay());
  } finally {
    cli.kill();
  }
}

async function compare({ client, dir }: BenchCluster): Promise<object> {
  const ref = 'typewriter';
  await client.upload(routes.uploadImage, { ref }, Readable.from([typewriterDisk()]));
  await client.call(routes.createInstance, { body: { name: ref, image: ref, memoryMiB: 32 } });
  const { host } = await client.call(routes.getInstance, { ref, query: { wait: ['running'] } });
  while (!(await client.call(routes.consoleLog, { ref })).includes('>')) await sleep(100);
  const socket = await client.attach(routes.screen, { ref });
  const webSocket = await timeKeys(createWebSocketStream(socket));
  const instanceVnc = await timeThroughCli(dir, ref);
  const { accelerator } = await client.call(routes.getHost, { ref: host ?? '' });
  const bare = await timeBare(dir, accelerator === 'kvm' ? 'kvm' : 'emulated');
  const addedMs = tenths(Math.max(webSocket.medianMs, instanceVnc.medianMs) - bare.medianMs);
  return { webSocket, instanceVnc, bare, addedMs };
}

export const measureScreen = (): Promise<object> => withCluster(['--hosts', '1'], compare);
