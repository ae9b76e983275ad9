// Joins a QEMU to the backup-worker that serves what one of its disks does not hold yet.
//
// QEMU has no key and no address. It connects to a socket in its run's folder, and waits there until a worker's
// connection can be spliced to it. When either end goes, so does the other, and QEMU connects again and repeats its reads.
import { hash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { BLOCK_BYTES, type DiskSpec, type Feed, MAP_HEAD_BYTES, type StateFiles } from '#libs/control';
import { showToQemu } from '#libs/jail';
import { Alarm, Failure, logFailure, unlessAborted } from '#libs/runtime';
import { listenInFolder } from '../../system/sockets';
import { bytesOf } from '../disks';
import { type BlockMap, writeBlockMap } from './block-map';
import { type FeedHost, WorkerLink } from './worker-link';

/** QEMU fails a read that has waited this long for a connection. It is ten years. */
const PATIENCE_SECONDS = 10 * 365 * 24 * 3600;
const LOOK_MS = 1000;

/** `blockdev` is the `backing` of the disk's node. `files` came with the worker's call. */
export type Backing = Readonly<{ blockdev: object; files: StateFiles }>;

/** Gives nothing if the connection ended too soon. */
async function readMap(socket: Socket, spec: DiskSpec): Promise<BlockMap | undefined> {
  const lengthFor = (bytes: number): number => MAP_HEAD_BYTES + Math.ceil(bytes / BLOCK_BYTES / 8);
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of socket as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= lengthFor(bytesOf(spec))) break;
    }
  } catch {
    return undefined;
  }
  const answer = Buffer.concat(chunks);
  if (length < MAP_HEAD_BYTES) return undefined;
  const bytes = Number(answer.readBigUInt64BE());
  if (bytes > bytesOf(spec))
    throw new Failure(`The backup of the disk ${spec.name} has ${bytes} bytes, and the disk only ${bytesOf(spec)}.`);
  return length < lengthFor(bytes) ? undefined : { bytes, blocks: answer.subarray(MAP_HEAD_BYTES, lengthFor(bytes)) };
}

export class DiskFeed {
  /** That of the block node below the disk, and of its files in the run's folder. */
  readonly name = `feed-${hash('sha256', this.spec.id).slice(0, 12)}`;
  private readonly socketName = `${this.name}.sock`;
  private readonly mapName = `${this.name}.map`;
  private readonly spareCame = new Alarm();
  private files: StateFiles = {};
  private link: WorkerLink | undefined;
  private listening: Promise<Server> | undefined;
  private qemu: { readonly socket: Socket; isPaired: boolean } | undefined;
  private isClosed = false;

  constructor(
    readonly spec: DiskSpec,
    private readonly folder: string,
    private readonly host: FeedHost,
  ) {}

  get hasWorker(): boolean {
    return this.link?.isUp ?? false;
  }

  /** Lets a worker connect. Any earlier one is cut off, since it may be frozen with a read that QEMU waits for. */
  admit(files: StateFiles): Promise<Feed> {
    this.link?.close();
    this.files = files;
    this.link = new WorkerLink(this.host, () => {
      this.pair();
      this.spareCame.ring();
    });
    return this.link.feed();
  }

  /** Waits for a worker, and gets all ready for a QEMU that is about to start. */
  async prepare(signal: AbortSignal): Promise<Backing> {
    await writeBlockMap(join(this.folder, this.mapName), await this.fetchMap(signal));
    await showToQemu(join(this.folder, this.mapName), 'file');
    await this.listen();
    const patience = { 'reconnect-delay': PATIENCE_SECONDS, 'open-timeout': PATIENCE_SECONDS };
    const blockdev = {
      ...{ driver: 'qcow2', 'node-name': this.name, 'read-only': true, backing: null },
      file: { driver: 'file', filename: this.mapName },
      'data-file': { driver: 'nbd', server: { type: 'unix', path: this.socketName }, ...patience },
    };
    return { blockdev, files: this.files };
  }

  /** Lets QEMU connect. It may be repeated. */
  async listen(): Promise<void> {
    if (this.isClosed) return;
    this.listening ??= listenInFolder(this.folder, this.socketName).then((server) =>
      server
        .on('connection', (socket) => this.accept(socket))
        .on('error', logFailure(this.host.logger, 'cannot accept a QEMU whose disk is being restored')),
    );
    await this.listening.catch((error: unknown) => {
      this.listening = undefined;
      throw error;
    });
    await showToQemu(join(this.folder, this.socketName), 'socket');
  }

  /** A QEMU that still needs it waits for the next agent. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.link?.close();
    (await this.listening?.catch(() => undefined))?.close();
    this.qemu?.socket.destroy();
  }

  /** QEMU has no more use for it. */
  async remove(): Promise<void> {
    await this.close();
    await rm(join(this.folder, this.mapName), { force: true });
  }

  private async fetchMap(signal: AbortSignal): Promise<BlockMap> {
    for (;;) {
      signal.throwIfAborted();
      const socket = this.link?.take('map');
      const map = socket && (await readMap(addAbortSignal(signal, socket), this.spec));
      if (map) return map;
      await unlessAborted(signal, this.spareCame.sleep(LOOK_MS));
    }
  }

  private accept(socket: Socket): void {
    this.qemu?.socket.destroy();
    this.qemu = { socket: socket.on('error', () => socket.destroy()), isPaired: false };
    this.pair();
  }

  private pair(): void {
    const { qemu } = this;
    const worker = qemu && !qemu.isPaired && !qemu.socket.destroyed && this.link?.take('nbd');
    if (!worker) return;
    qemu.isPaired = true;
    worker.on('close', () => qemu.socket.destroy()).pipe(qemu.socket);
    qemu.socket.on('close', () => worker.destroy()).pipe(worker);
  }
}
