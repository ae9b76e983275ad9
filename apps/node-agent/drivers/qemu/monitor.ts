import { z } from 'zod';
import type { OpenForward } from '#libs/control';
import { Channel, CommandRefused } from './channel';
import { parseForwards } from './forwards';
import { RUN_FILES } from './run-folder';

const CALL_TIMEOUT_MS = 5000;

const statusSchema = z.object({ status: z.string() });
const shutdownSchema = z.object({ guest: z.boolean() });

/** The QMP socket of one QEMU. It connects when it is needed, so a failed call says nothing about the next. */
export class Monitor {
  private connection: { channel: Channel; ready: Promise<unknown> } | undefined;
  private stoppedFromOutside = false;

  constructor(
    private readonly folder: string,
    private readonly onPowerOff: () => void,
  ) {}

  /** QEMU's run state, such as `prelaunch` or `running`. `shutdown` means that the guest powered itself off. */
  async state(): Promise<string> {
    const { status } = statusSchema.parse(await this.call('query-status'));
    // A QEMU that got a signal passes through `shutdown` too, on its way out.
    return this.stoppedFromOutside ? 'quitting' : status;
  }

  async openForwards(): Promise<OpenForward[]> {
    const table = await this.call('human-monitor-command', { 'command-line': 'info usernet' });
    return parseForwards(z.string().parse(table));
  }

  async resume(): Promise<void> {
    await this.call('cont');
  }

  async pressPowerButton(): Promise<void> {
    await this.call('system_powerdown');
  }

  /** Fails the calls that are waiting. */
  disconnect(): void {
    this.connection?.channel.close();
  }

  private async call(command: string, args: object = {}): Promise<unknown> {
    if (!this.connection?.channel.isOpen) {
      const channel = new Channel(this.folder, RUN_FILES.monitor, (event, data) => this.hear(event, data));
      this.connection = { channel, ready: channel.call('qmp_capabilities', {}, CALL_TIMEOUT_MS) };
      this.connection.ready.catch(() => channel.close());
    }
    const { channel, ready } = this.connection;
    await ready;
    try {
      return await channel.call(command, args, CALL_TIMEOUT_MS);
    } catch (error) {
      // Requests must not pile up in front of a frozen QEMU.
      if (!(error instanceof CommandRefused)) channel.close();
      throw error;
    }
  }

  private hear(event: string, data: unknown): void {
    if (event !== 'SHUTDOWN') return;
    if (shutdownSchema.safeParse(data).data?.guest) this.onPowerOff();
    else this.stoppedFromOutside = true;
  }
}
