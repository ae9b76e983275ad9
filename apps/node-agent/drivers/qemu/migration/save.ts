// Saves a guest's memory to a file. QEMU's sandbox lets it start no program to write one, so the stream comes to the
// agent over a socket. The file gets its name only once QEMU and the disk both say that it is whole.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server, Socket } from 'node:net';
import { dirname } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { showToQemu } from '#libs/jail';
import { Failure, lastWords, messageOf, requireProgram, waitAtMost } from '#libs/runtime';
import { RUN_FILES, type RunFolder } from '../../../runs/run-folder';
import { files } from '../../../system/files';
import { listenInFolder } from '../../../system/sockets';
import type { Monitor } from '../monitor';
import { AGENT_RESTARTED, type Attempt, type AttemptProgress } from './attempt';
import { causeOf, configureStream, hasBroken, memorySent, queryStream } from './stream';

type Writing = 'under-way' | 'synced' | Failure;

const CAUSE_TIMEOUT_MS = 5000;

const cannotWrite = (error: unknown): Failure =>
  new Failure(/no space left/i.test(messageOf(error)) ? 'the disk is full' : messageOf(error));

async function accept(server: Server, signal: AbortSignal): Promise<Socket> {
  const connected = new Promise<Socket>((resolve) => server.once('connection', resolve));
  await once(server, 'connection', { signal }).finally(() => server.close());
  return addAbortSignal(signal, await connected).on('error', () => undefined);
}

/**
 * Another process writes, as the file may be on storage that hangs. Each block is synced as it goes, so what QEMU has
 * sent tells how far the save is, and no long flush is left for the end.
 */
async function write(socket: Socket, temp: string, signal: AbortSignal): Promise<void> {
  await files.create(temp);
  signal.throwIfAborted();
  const args = [`of=${temp}`, 'bs=16M', 'iflag=fullblock', 'oflag=dsync', 'conv=nocreat', 'status=none'];
  const dd = spawn(requireProgram('dd'), args, { env: {}, signal, killSignal: 'SIGKILL' });
  const [copied, complaint] = [pipeline(socket, dd.stdin), text(dd.stderr)];
  // A write that fails breaks the pipe too, and only dd knows why.
  copied.catch(() => undefined);
  await once(dd, 'exit');
  if (dd.exitCode !== 0) throw new Error(lastWords(await complaint) || 'the writing of its memory was interrupted');
  await copied;
}

async function receive(server: Server, temp: string, signal: AbortSignal): Promise<void> {
  const socket = await accept(server, signal);
  await write(socket, temp, signal).finally(() => socket.destroy());
}

export class Save implements Attempt {
  private readonly stopped = new AbortController();
  private readonly temp = `${this.file}.${this.folder.record.run}.draft`;
  private writing: Writing = new Failure(AGENT_RESTARTED);
  private writer = Promise.resolve();

  constructor(
    private readonly monitor: Monitor,
    private readonly folder: RunFolder,
    private readonly file: string,
    private readonly onNews: () => void,
  ) {}

  async begin(): Promise<void> {
    await configureStream(this.monitor, { capabilities: ['events'], encrypted: false });
    const server = await listenInFolder(this.folder.path, RUN_FILES.memory);
    this.writing = 'under-way';
    this.writer = receive(server, this.temp, this.stopped.signal)
      .then((): Writing => 'synced', cannotWrite)
      .then((outcome) => {
        this.writing = outcome;
        this.onNews();
      });
    await showToQemu(this.folder.file('memory'), 'socket');
    // A guest that ran on would have its pages saved again each time it wrote to them.
    await this.monitor.call('stop');
    await this.monitor.call('migrate', { uri: `unix:${RUN_FILES.memory}` });
  }

  /** A save is whole only in the step that goes on to end the run. */
  isWhole(): Promise<boolean> {
    return Promise.resolve(false);
  }

  async advance(): Promise<AttemptProgress> {
    const stream = await queryStream(this.monitor);
    // A write that fails closes the socket, and QEMU may tell of that before the writer has told the cause.
    if (hasBroken(stream)) await waitAtMost(CAUSE_TIMEOUT_MS, this.writer);
    if (this.writing instanceof Failure) throw this.writing;
    if (hasBroken(stream)) throw new Failure(causeOf(stream));
    if (stream.status !== 'completed' || this.writing !== 'synced') {
      const sent = memorySent(stream);
      return { fraction: sent && sent.done / sent.total, usefulBytes: stream.ram?.transferred ?? 0 };
    }
    try {
      await files.rename(this.temp, this.file);
      await files.sync(dirname(this.file));
    } catch (error) {
      throw cannotWrite(error);
    }
    return 'whole';
  }

  cut(): Promise<void> {
    this.stopped.abort();
    return Promise.resolve();
  }

  /** Leaves a file that is whole. */
  removeDraft(): Promise<void> {
    return files.remove(this.temp);
  }

  async clear(): Promise<boolean> {
    await this.writer;
    const leftovers = [this.temp, this.file, this.folder.file('memory')];
    await Promise.all(leftovers.map((path) => files.remove(path)));
    return true;
  }
}
