import type { Socket } from 'node:net';
import { z } from 'zod';
import { RUN_FILES } from '../../runs/run-folder';
import { CommandRefused, JsonSocket } from '../../system/json-socket';
import type { FileToSend } from '../../system/send-file';
import { Turns } from '../../system/turns';

const CALL_TIMEOUT_MS = 5000;
const ADD_FILE_TIMEOUT_MS = 60_000;

/** The events after which there may be something to do. */
const NEWS = new Set([
  'RESET',
  'GUEST_CRASHLOADED',
  'STOP',
  'RESUME',
  'SUSPEND',
  'WAKEUP',
  'MIGRATION',
  'JOB_STATUS_CHANGE',
  'DEVICE_DELETED',
  'DEVICE_TRAY_MOVED',
]);

const statusSchema = z.object({ status: z.string() });
const shutdownSchema = z.object({ guest: z.boolean() });

const yankableSchema = z.array(z.looseObject({ type: z.string() }));

type Connection = { channel: JsonSocket; ready: Promise<unknown>; calls: number };

/** The QMP socket of one QEMU. It connects when it is needed, so a failed call says nothing about the next. */
export class Monitor {
  /** No call is given up sooner. Giving up ends the connection, and a QEMU that is stuck accepts no new one. */
  minTimeoutMs = 0;
  private connection: Connection | undefined;
  private stoppedFromOutside = false;
  private closed = false;
  /** QEMU keeps only the last descriptor that it was sent. */
  private readonly descriptors = new Turns();

  /** Events are lost while nobody is connected, so `onNews` is only a hint to look now rather than later. */
  constructor(
    private readonly folder: string,
    private readonly onNews: (event: string, data?: unknown) => void,
  ) {}

  get isClosed(): boolean {
    return this.closed;
  }

  /** QEMU's run state, such as `prelaunch` or `running`. `shutdown` means that the guest powered itself off. */
  async state(): Promise<string> {
    const { status } = statusSchema.parse(await this.call('query-status'));
    // A QEMU that got a signal passes through `shutdown` too, on its way out.
    return this.stoppedFromOutside ? 'quitting' : status;
  }

  /** A command of the human monitor, which gives its complaints as text like any other answer. */
  async human(commandLine: string): Promise<string> {
    return z.string().parse(await this.call('human-monitor-command', { 'command-line': commandLine }));
  }

  /** For a command whose work may be done already, as when what it removes is not there. QEMU then refuses it. */
  async callIfNeeded(command: string, args: object = {}): Promise<void> {
    await this.call(command, args).catch((error: unknown) => {
      if (!(error instanceof CommandRefused)) throw error;
    });
  }

  async call(command: string, args: object = {}, timeoutMs = CALL_TIMEOUT_MS): Promise<unknown> {
    const connection = this.connect();
    await connection.ready;
    connection.calls++;
    try {
      return await connection.channel.call(command, args, Math.max(timeoutMs, this.minTimeoutMs));
    } catch (error) {
      // Requests must not pile up in front of a frozen QEMU, but one that was given more time gets to use it.
      if (!(error instanceof CommandRefused) && connection.calls === 1) connection.channel.close();
      throw error;
    } finally {
      connection.calls--;
    }
  }

  /** Sends a file, and runs the command that takes it on the same connection. */
  addFile(file: FileToSend, args: object, command: 'add-fd' | 'getfd' = 'add-fd'): Promise<unknown> {
    return this.descriptors.take(async () => {
      const { channel, ready } = this.connect();
      await ready;
      await channel.send(file);
      return channel.call(command, args, ADD_FILE_TIMEOUT_MS);
    });
  }

  /** Gives a socket to QEMU's VNC server. It has no name anywhere, so no other process can connect. */
  connectVnc(): Promise<Socket> {
    return this.descriptors.take(async () => {
      const { channel, ready } = this.connect();
      await ready;
      const socket = await channel.sendSocket();
      try {
        await channel.call('getfd', { fdname: 'viewer' }, ADD_FILE_TIMEOUT_MS);
        await channel.call('add_client', { protocol: 'vnc', fdname: 'viewer' }, ADD_FILE_TIMEOUT_MS);
        return socket;
      } catch (error) {
        socket.destroy();
        throw error;
      }
    });
  }

  /** Cuts the connections of a migration and of its disks' copies, even if QEMU is stuck in a write to one of them. */
  async cutTransfers(): Promise<void> {
    const { channel, ready } = this.connect();
    await ready;
    const all = yankableSchema.parse(await channel.call('query-yank', {}, CALL_TIMEOUT_MS, 'exec-oob'));
    const instances = all.filter(({ type }) => type !== 'chardev');
    await channel.call('yank', { instances }, CALL_TIMEOUT_MS, 'exec-oob');
  }

  /** Fails every call, present and future, so that no step that was under way can still act on the guest. */
  close(): void {
    this.closed = true;
    this.connection?.channel.close();
  }

  private connect(): Connection {
    if (this.closed) throw new Error('the guest or its agent is stopping');
    if (this.connection?.channel.isOpen) return this.connection;
    const channel = new JsonSocket(this.folder, RUN_FILES.monitor, (event, data) => this.hear(event, data));
    const ready = channel.call('qmp_capabilities', { enable: ['oob'] }, CALL_TIMEOUT_MS);
    ready.catch(() => channel.close());
    this.connection = { channel, ready, calls: 0 };
    return this.connection;
  }

  private hear(event: string, data: unknown): void {
    if (NEWS.has(event)) this.onNews(event, data);
    if (event !== 'SHUTDOWN') return;
    if (shutdownSchema.safeParse(data).data?.guest) this.onNews(event);
    else this.stoppedFromOutside = true;
  }
}
