// The monitor's hands: the shared folder, and the operator's power-off command.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Platform } from '#libs/bus';
import type { FenceOutcome, FenceStep } from '#libs/control';
import { type Host, isLostIn } from '#libs/domain';
import { Failure, type Logger, messageOf, pause } from '#libs/runtime';
import { identifyFolder, Slot, verifyFolder } from '#libs/slot';

export type FencingOptions = Readonly<{
  sharedDir?: string | undefined;
  /** A program that takes a host's name, and exits 0 only once that host is off. */
  powerOffCommand?: string | undefined;
}>;

export const ACTOR = 'host-monitor';

const CHECK_PERIOD_MS = 2000;
/** Storage that hangs gives no error. */
const CHECK_TIMEOUT_MS = 5000;
const POWER_OFF_TIMEOUT_MS = 60_000;
/** Node has four threads for files, and all that wait on storage that hangs keep theirs. */
const MAX_OPENINGS = 2;

const NO_FOLDER = 'it has no shared folder (DROVER_SHARED_DIR)';

export class Fencer {
  private fault: string | null = null;
  private checkingSince: number | undefined;
  private readonly toOpen = new Map<string, Host>();
  private openings = 0;

  constructor(
    private readonly platform: Platform,
    private readonly options: FencingOptions,
    private readonly logger: Logger,
  ) {}

  get canPowerOff(): boolean {
    return this.options.powerOffCommand !== undefined;
  }

  /** Why it could write no mark just now, if that is so. */
  get storageFault(): string | null {
    const hangs = this.checkingSince !== undefined && performance.now() - this.checkingSince > CHECK_TIMEOUT_MS;
    return hangs ? 'its shared folder does not answer' : this.fault;
  }

  /** Claims the folder for a cluster that has none, and keeps looking at it, so that a fault shows before a fence. */
  async watchFolder(stopped: AbortSignal): Promise<void> {
    while (!stopped.aborted) {
      const fault = await this.checkFolder(stopped).then(() => null, messageOf);
      if (fault !== this.fault && fault !== null) this.logger.warn({ cause: fault }, 'cannot fence hosts');
      this.fault = fault;
      await pause(CHECK_PERIOD_MS, stopped);
    }
  }

  openSlot(host: Host): void {
    if (this.options.sharedDir === undefined) return;
    this.toOpen.set(host.id, host);
    if (this.openings < MAX_OPENINGS) void this.openSlots();
  }

  /** Never rejects. */
  async carryOut({ do: step, host }: FenceStep): Promise<FenceOutcome> {
    try {
      if (step === 'read-pulse') return { pulse: await (await this.slotOf(host)).readPulse() };
      await this.confirmLoss(host);
      if (step === 'mark') await (await this.slotOf(host)).mark(host.epoch);
      else await this.powerOff(host);
      this.logger.info({ host: host.name, epoch: host.epoch }, step === 'mark' ? 'wrote a mark' : 'powered a host off');
      return {};
    } catch (error) {
      const fault = messageOf(error);
      if (step === 'power-off') this.logger.warn({ host: host.name, cause: fault }, 'cannot power a host off');
      return { fault };
    }
  }

  private async checkFolder(stopped: AbortSignal): Promise<void> {
    const { sharedDir } = this.options;
    const { cluster } = this.platform.replica;
    if (sharedDir === undefined) throw new Failure(NO_FOLDER);
    if (cluster.root.storage === null) {
      const id = await this.watched(identifyFolder(sharedDir));
      await this.platform.propose(ACTOR, [{ type: 'ClaimStorage', id }], stopped);
    }
    await this.watched(this.verifiedFolder());
  }

  /** A folder that hangs gives no error, so the wait itself is what `storageFault` reports. */
  private watched<T>(check: Promise<T>): Promise<T> {
    this.checkingSince = performance.now();
    return check.finally(() => (this.checkingSince = undefined));
  }

  private async verifiedFolder(): Promise<Readonly<{ sharedDir: string; storage: string }>> {
    const { sharedDir } = this.options;
    const { storage } = this.platform.replica.cluster.root;
    if (sharedDir === undefined) throw new Failure(NO_FOLDER);
    if (storage === null) throw new Failure('its claim of the shared folder is not in the log yet');
    await verifyFolder(sharedDir, storage);
    return { sharedDir, storage };
  }

  private async slotOf({ id }: Host): Promise<Slot> {
    return new Slot({ ...(await this.verifiedFolder()), host: id });
  }

  /** The host goes on saying what is wrong with its slot, and `storageFault` what is wrong here. */
  private async openSlots(): Promise<void> {
    this.openings += 1;
    for (const [id, host] of this.toOpen) {
      this.toOpen.delete(id);
      await this.slotOf(host)
        .then((slot) => slot.open())
        .catch((error: unknown) =>
          this.logger.debug({ host: host.name, cause: messageOf(error) }, 'cannot make a slot'),
        );
    }
    this.openings -= 1;
  }

  /** With Postgres away no guest could be started elsewhere, and the host may have returned for all that is known here. */
  private async confirmLoss({ id, epoch }: Host): Promise<void> {
    const { replica } = this.platform;
    await replica.catchUp();
    const host = replica.cluster.hosts.get(id);
    if (!host || !isLostIn(host, epoch)) throw new Failure('the host has returned');
  }

  private async powerOff({ name }: Host): Promise<void> {
    // The command has no use for the credentials of Postgres and NATS.
    const env = Object.fromEntries(Object.entries(process.env).filter(([key]) => !key.startsWith('DROVER_')));
    const limits = { timeout: POWER_OFF_TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
    await promisify(execFile)(this.options.powerOffCommand ?? '', [name], { env, ...limits });
  }
}
