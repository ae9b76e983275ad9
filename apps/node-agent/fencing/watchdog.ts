import { readFile, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, ensureHelper } from '#libs/jail';
import { Failure, helperPath, isAlive, lastWords, type ProcessId, sendSignal, uptimeMs } from '#libs/runtime';
import { type HeldProcess } from '../system/process';
import type { RenewerOptions } from './lease-renewer';
import type { WatchdogFolder } from './watchdog-folder';
import { WatchdogSocket } from './watchdog-socket';

const RENEWER = helperPath('lease-renewer');

/** More than the 10 ms to which the agent's clock is cut. */
const CLOCK_SLACK_MS = 50;

const argumentOf = ({ dir, sharedDir, watchdogDevice }: RenewerOptions): string =>
  JSON.stringify({ dir, sharedDir, watchdogDevice });

/** The agent's hold on one watchdog process. */
export class Watchdog {
  private constructor(
    private readonly folder: WatchdogFolder,
    readonly id: ProcessId,
    readonly socket: WatchdogSocket,
  ) {}

  static async find(folder: WatchdogFolder): Promise<Watchdog | undefined> {
    const id = await folder.findAlive('watchdog');
    return id && Watchdog.reach(folder, id);
  }

  static async start(folder: WatchdogFolder, untilMs: number, device: string | undefined): Promise<Watchdog> {
    const command = { program: await ensureHelper('watchdog'), args: [String(untilMs), ...(device ? [device] : [])] };
    await folder.clear();
    await rm(folder.log, { force: true });
    const watchdog = await Watchdog.reach(folder, await folder.start('watchdog', command));
    if (!watchdog) {
      const words = lastWords(await readFile(folder.log, 'utf8'));
      throw new Failure(`The host's watchdog did not start: ${words || 'its lease had lapsed'}`);
    }
    await watchdog.checkClock();
    return watchdog;
  }

  /** Gives `undefined` if the process ends before it listens, as its timer sees to at the latest. */
  private static async reach(folder: WatchdogFolder, id: ProcessId): Promise<Watchdog | undefined> {
    while (isAlive(id)) {
      const socket = await WatchdogSocket.open(folder.path).catch(() => undefined);
      if (socket) return new Watchdog(folder, id, socket);
      await sleep(10);
    }
    return undefined;
  }

  /** A renewer that an agent with other flags started would read the wrong folder, or leave the device armed. */
  async dismissOtherRenewer(options: RenewerOptions): Promise<void> {
    const id = await this.folder.findAlive('keeper');
    const words = id && (await readFile(`/proc/${id.pid}/cmdline`, 'utf8').catch(() => undefined))?.split('\0');
    if (id && words && !words.includes(argumentOf(options))) sendSignal(id, 'SIGKILL');
  }

  async ensureRenewer(options: RenewerOptions): Promise<void> {
    if (!isAlive(this.id) || (await this.folder.findAlive('keeper'))) return;
    await this.folder.start('keeper', { program: process.execPath, args: [RENEWER, argumentOf(options)] });
  }

  async spawn(command: Command, cwd: string, outputFile: string): Promise<HeldProcess> {
    const socket = await WatchdogSocket.open(this.folder.path).catch(() => undefined);
    try {
      // A host has one watchdog at a time, so while this one lives the connection is to it.
      if (!socket || !isAlive(this.id)) throw new Failure("The host's lease lapsed while the guest was starting.");
      return { ...(await socket.spawn(command, cwd, outputFile)), watchdog: this.id };
    } catch (error) {
      socket?.close();
      throw error;
    }
  }

  /** Some containers rewrite /proc/uptime. A lease counted on a clock that is ahead of the timer's would be too long. */
  private async checkClock(): Promise<void> {
    const before = uptimeMs();
    const nowMs = (await this.socket.ask())?.nowMs ?? before;
    if (before - CLOCK_SLACK_MS <= nowMs && nowMs <= uptimeMs() + CLOCK_SLACK_MS) return;
    await this.socket.surrender();
    throw new Failure("This host's /proc/uptime is not its CLOCK_BOOTTIME, so it cannot time a lease.");
  }
}
