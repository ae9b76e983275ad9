import { isIPv4 } from 'node:net';
import { join, resolve } from 'node:path';
import type { GuestStatus, Run } from '#libs/control';
import { Failure, type Logger, messageOf, requireProgram } from '#libs/runtime';
import type { Driver, ExecResult, StatusListener } from '../driver';
import { chooseAccelerator } from './accelerator';
import { type Accelerator, QEMU, qemuArguments } from './command-line';
import { readConsoleLog, trimConsoleLog } from './console-log';
import { Disks } from './disks';
import { Guest } from './guest';
import { type FetchImage, ImageCache } from './image-cache';
import type { Command } from './process';
import { RunFolder } from './run-folder';
import { writeSeed } from './seed';

export type QemuOptions = Readonly<{
  /** The host's own folder. The driver keeps `runs`, `disks` and `images` in it. */
  dir: string;
  sharedDir?: string;
  /** The IPv4 address on which forwarded ports listen; 127.0.0.1 by default. */
  forwardAddress?: string;
  /** Guests can answer on forwarded TCP ports, and reach nothing. */
  isolateGuests: boolean;
  fetchImage: FetchImage;
  logger: Logger;
}>;

type Settings = QemuOptions & Readonly<{ forwardAddress: string }>;

const TRIM_INTERVAL_MS = 5000;

export class QemuDriver implements Driver {
  readonly name = 'qemu';

  private readonly guests = new Map<string, Guest>();
  private readonly disks: Disks;
  private listener: StatusListener | undefined;
  private trimTimer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly settings: Settings,
    private readonly images: ImageCache,
    readonly accelerator: Accelerator,
  ) {
    this.disks = new Disks(settings.dir, settings.sharedDir);
  }

  static async create(options: QemuOptions): Promise<QemuDriver> {
    const { forwardAddress = '127.0.0.1', fetchImage, logger } = options;
    if (!isIPv4(forwardAddress))
      throw new Failure(`Forwards need an IPv4 address to listen on, not ${forwardAddress}.`);
    [QEMU, 'qemu-img'].forEach(requireProgram);

    // QEMU runs in another folder, so no path may be relative.
    const dir = resolve(options.dir);
    const sharedDir = options.sharedDir && resolve(options.sharedDir);
    const images = new ImageCache(join(dir, 'images'), fetchImage);
    await images.open().catch((error: unknown) => {
      throw new Failure(`Cannot use the folder ${dir}: ${messageOf(error)}`);
    });
    return new QemuDriver({ ...options, dir, sharedDir, forwardAddress }, images, await chooseAccelerator(dir, logger));
  }

  async open(listener: StatusListener): Promise<readonly (Run & { status: GuestStatus })[]> {
    const folders = await RunFolder.findAll(this.settings.dir, this.settings.logger);
    const guests = folders.map((folder) => this.track(folder));
    await Promise.all(guests.map((guest) => guest.reattach()));
    this.listener = listener;
    this.trimConsoleLogsSoon();
    return guests.map(({ record: { run, instance, spec }, status }) => ({ run, instance, spec, status }));
  }

  async close(): Promise<void> {
    this.listener = undefined;
    clearTimeout(this.trimTimer);
    await Promise.all([...this.guests.values()].map((guest) => guest.release()));
  }

  start(run: Run): void {
    if (this.guests.has(run.run)) return;
    const folder = RunFolder.for(this.settings.dir, run);
    this.track(folder).start((signal) => this.prepare(run, folder, signal));
  }

  shutdown(run: string): void {
    this.guests.get(run)?.shutdown();
  }

  kill(run: string): void {
    this.guests.get(run)?.kill();
  }

  async forget(run: string): Promise<void> {
    const guest = this.guests.get(run);
    if (!guest) return;
    if (!guest.hasEnded) throw new Failure(`The run ${run} has not ended.`);
    await guest.folder.remove();
    this.guests.delete(run);
  }

  async purge(disk: string): Promise<void> {
    const user = this.liveGuests().find(({ record }) => record.spec.disks.some(({ id }) => id === disk));
    if (user) throw new Failure(`The disk ${disk} is in use by the run ${user.record.run}.`);
    await this.disks.purge(disk);
  }

  async exec(run: string, command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    const guest = this.guests.get(run);
    if (!guest) throw new Failure('The guest is not on this host.');
    return guest.agent.exec(command, timeoutMs);
  }

  async consoleLog(disk: string): Promise<Buffer> {
    const [found] = await this.disks.find(disk);
    return found ? readConsoleLog(this.disks.consoleLogOf(found)) : Buffer.alloc(0);
  }

  private track(folder: RunFolder): Guest {
    const { run } = folder.record;
    const guest = new Guest(folder, this.settings.logger);
    guest.onChange = (status) => this.listener?.(run, status);
    this.guests.set(run, guest);
    return guest;
  }

  private liveGuests(): Guest[] {
    return [...this.guests.values()].filter((guest) => !guest.hasEnded);
  }

  private async prepare(run: Run, folder: RunFolder, signal: AbortSignal): Promise<Command> {
    const { spec } = run;
    const [root, ...extraDisks] = spec.disks;
    if (!spec.image || !root) throw new Failure('A QEMU guest needs an image and a root disk.');
    if (extraDisks.length > 0) throw new Failure('This host gives a guest its root disk and no other.');

    const rootDisk = this.disks.pathOf(root);
    const consoleLog = this.disks.consoleLogOf(root);
    const image = await this.images.ensure(spec.image, signal);
    await (spec.disksExist ? this.disks.assertExists(root) : this.disks.ensure(root, image));
    await trimConsoleLog(consoleLog);
    await writeSeed(folder.file('seed'), run);

    const host = { ...this.settings, accelerator: this.accelerator };
    return { program: requireProgram(QEMU), args: qemuArguments(run, { image, rootDisk, consoleLog }, host) };
  }

  /** Each round is timed from the end of the last, so that rounds cannot pile up on storage that hangs. */
  private trimConsoleLogsSoon(): void {
    if (!this.listener) return;
    const round = (): void => void this.trimConsoleLogs().then(() => this.trimConsoleLogsSoon());
    this.trimTimer = setTimeout(round, TRIM_INTERVAL_MS);
  }

  private async trimConsoleLogs(): Promise<void> {
    for (const { record } of this.liveGuests()) {
      try {
        const [root] = record.spec.disks;
        if (root && record.boot) await trimConsoleLog(this.disks.consoleLogOf(root));
      } catch (error) {
        this.settings.logger.warn({ run: record.run, reason: messageOf(error) }, 'cannot trim a console log');
      }
    }
  }
}
