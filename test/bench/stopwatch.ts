// Hears when guests stop and resume, on QEMU's own clock. The agent holds a guest's monitor, so a stand-in for QEMU's
// program gives each process a second one, which connects to this server.
import { once } from 'node:events';
import { chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Failure, requireProgram } from '#libs/runtime';
import { QEMU } from '../../apps/node-agent/drivers/qemu/hardware/command-line';
import { freePort } from '../../apps/node-agent/system/sockets';

const LOOPBACK = '127.0.0.1';
const RESUME_TIMEOUT_MS = 60_000;

const eventSchema = z.object({
  event: z.enum(['STOP', 'RESUME']),
  timestamp: z.object({ seconds: z.number(), microseconds: z.number() }),
});

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

export class Stopwatch {
  private heard: Partial<Record<'STOP' | 'RESUME', number>> = {};
  private readonly server: Server = createServer((socket) => this.hear(socket));

  /** It times every QEMU that is started with `folder` leading the PATH. */
  static async open(folder: string): Promise<Stopwatch> {
    const stopwatch = new Stopwatch();
    // A confined QEMU can reach no socket in the folder, and may have another user.
    const port = await freePort(LOOPBACK);
    await once(stopwatch.server.listen(port, LOOPBACK), 'listening');
    const script = `#!/bin/sh\nexec ${quoted(requireProgram(QEMU))} -qmp tcp:${LOOPBACK}:${port} "$@"\n`;
    await writeFile(join(folder, QEMU), script);
    await Promise.all([chmod(folder, 0o711), chmod(join(folder, QEMU), 0o755)]);
    return stopwatch;
  }

  /** From a STOP to a RESUME, which in a migration is the target's. */
  async downtimeMs(migrate: () => Promise<void>): Promise<number> {
    this.heard = {};
    await migrate();
    const deadlineMs = performance.now() + RESUME_TIMEOUT_MS;
    while (performance.now() < deadlineMs) {
      const { STOP: stoppedAtMs, RESUME: resumedAtMs } = this.heard;
      if (stoppedAtMs !== undefined && resumedAtMs !== undefined) return resumedAtMs - stoppedAtMs;
      await sleep(20);
    }
    throw new Failure('The guest was not heard to stop and resume.');
  }

  close(): void {
    this.server.close();
  }

  private hear(socket: Socket): void {
    socket.write('{"execute":"qmp_capabilities"}\n');
    createInterface(socket)
      .on('error', () => socket.destroy())
      .on('line', (line) => {
        const { data } = eventSchema.safeParse(JSON.parse(line));
        if (data) this.heard[data.event] ??= data.timestamp.seconds * 1000 + data.timestamp.microseconds / 1000;
      });
  }
}

/** Times every QEMU that `work` starts, and lends it a folder. */
export async function withStopwatch<T>(work: (stopwatch: Stopwatch, scratch: string) => Promise<T>): Promise<T> {
  const [scratch, { PATH }] = [await mkdtemp(join(tmpdir(), 'drover-bench-')), process.env];
  const stopwatch = await Stopwatch.open(scratch);
  process.env.PATH = [scratch, PATH].join(delimiter);
  try {
    return await work(stopwatch, scratch);
  } finally {
    process.env.PATH = PATH;
    stopwatch.close();
    await rm(scratch, { recursive: true });
  }
}
