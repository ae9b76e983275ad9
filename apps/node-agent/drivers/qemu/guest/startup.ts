// Brings a new QEMU to the point where its guest executes: by a boot, from saved memory, or from another host.
//
// Each step may be repeated by a later agent. A `Failure` ends the run; after any other error, the step is taken again.
import type { DesiredState, GuestStatus, OpenForward } from '#libs/control';
import { Failure, messageOf, syncPath } from '#libs/runtime';
import { sparesOf } from '../../../network';
import { isCopiedIn, rootOf, type Storage, tellsOfLock } from '../../../storage';
import { CommandRefused } from '../../../system/json-socket';
import { areLogged, learnClients } from '../disks/clients';
import { exportsOf } from '../migration/exports';
import { serveDisks, stopServingDisks } from '../migration/mirrors';
import { announce, configureStream, installKey, queryStream, removeKey, tcpUri } from '../migration/stream';
import type { QemuProcess } from './qemu-process';

export class Startup {
  private received = false;
  private readyToSwitch = false;

  constructor(
    private readonly qemu: QemuProcess,
    private readonly storage: Pick<Storage, 'disks'>,
    private readonly migrationAddress: string,
  ) {}

  get status(): Extract<GuestStatus, { state: 'starting' }> {
    const { spec, listening, awaitsLock } = this.qemu.folder.record;
    if (awaitsLock) return { state: 'starting', awaitsLock };
    const received = this.received && (this.readyToSwitch || !spec.tpm);
    return { state: 'starting', ...(listening && { listening }), ...(received && { received }) };
  }

  /** `state` is QEMU's run state, which stays `inmigrate` until all of the guest is loaded. */
  observe(state: string): void {
    this.received = this.qemu.folder.record.listening !== undefined && state !== 'inmigrate';
  }

  /** It has done its work once the record has a `boot`. */
  async step(state: string, desired: DesiredState): Promise<void> {
    const { spec, listening } = this.qemu.folder.record;
    const { fault } = this.qemu.network;
    // Once it listens, it may come to have the only copy of the guest, which then runs cut off.
    if (fault !== undefined && !listening) throw new Failure(fault);
    if (this.qemu.folder.record.otherClients) {
      await learnClients(this.qemu, this.storage.disks);
      this.qemu.wake();
    } else if (spec.incoming && !listening) await this.listen(spec.incoming.key, spec.incoming.copyDisks);
    else if (state === 'inmigrate') return;
    else if (spec.incoming) await this.switchOver(desired);
    else if (areLogged(this.qemu)) await this.boot();
  }

  private async boot(): Promise<void> {
    const { folder, monitor } = this.qemu;
    const forwards = await this.qemu.network.forwards.openAll();
    // A resume has no lock yet, and nothing new to store.
    if (this.pointTpm() && !folder.record.spec.resume) await this.qemu.unlessEnding(this.qemu.tpm.store());
    try {
      folder.markExecuted();
      await syncPath(folder.path);
    } catch (error) {
      folder.unmarkExecuted();
      throw new Failure(`Cannot record its boot: ${messageOf(error)}`);
    }
    if (folder.record.end) return;
    try {
      await monitor.call('cont');
    } catch (error) {
      if (!(error instanceof CommandRefused)) throw error;
      folder.unmarkExecuted();
      if (!tellsOfLock(error.message)) throw new Failure(`QEMU: ${error.message}`);
      // A QEMU that loads memory takes its locks only now. It keeps that memory, and is asked again.
      if (!folder.record.awaitsLock) this.qemu.note({ awaitsLock: true });
      return;
    }
    if (folder.record.awaitsLock) this.qemu.note({ awaitsLock: undefined });
    if (folder.record.spec.resume) await this.announceReturn();
    await this.recordBoot(forwards);
  }

  private async listen(key: string, copyDisks: boolean): Promise<void> {
    const { folder, monitor, network } = this.qemu;
    const address = this.migrationAddress;
    try {
      // Otherwise a fixed port has to wait, since the source may hold it.
      if (folder.record.spec.incoming?.portsAreFree) await network.forwards.openAll();
      else await network.forwards.open(({ hostPort }) => hostPort === null);
      await installKey(monitor, folder.path, key, 'server');
      // With `late-block-activate` the disks' locks are taken only by `cont`, so the source can still have them back.
      const capabilities = ['events', 'return-path', 'late-block-activate'] as const;
      await configureStream(monitor, { capabilities, encrypted: true });
      const diskPort = copyDisks
        ? await serveDisks(monitor, await exportsOf(monitor, folder.record.spec), address)
        : null;
      await monitor.call('migrate-incoming', { uri: tcpUri(address, 0) });
      const port = (await queryStream(monitor))['socket-address']?.[0]?.port;
      if (port === undefined) throw new Error('QEMU names no port');
      await folder.update({ listening: { address, port, diskPort } });
    } catch (error) {
      throw new Failure(`Cannot listen for the migration on ${address}: ${messageOf(error)}`);
    }
  }

  /** The guest is down from the source's last pause until `cont`, so all that can wait comes after that. */
  private async switchOver({ hold }: DesiredState): Promise<void> {
    const { folder, monitor, network } = this.qemu;
    const { spec } = folder.record;
    if (!this.readyToSwitch && spec.incoming?.copyDisks) {
      await stopServingDisks(monitor);
      // Beside a disk that is shared, the state is the source's to write until the guest executes here.
      if (hold && isCopiedIn(spec, rootOf(spec)) && this.pointTpm())
        await this.qemu.unlessEnding(this.qemu.tpm.store());
    }
    this.readyToSwitch = true;
    if (hold || !areLogged(this.qemu)) return;
    this.pointTpm();
    try {
      folder.markExecuted();
    } catch {
      // This process has the only copy of the guest, which matters more than the mark.
    }
    // For the same reason a refusal, over a lock that the source has yet to free, is tried again.
    await monitor.call('cont');
    await this.announceReturn();
    await removeKey(monitor, folder.path);
    await this.recordBoot(await network.forwards.open());
  }

  /** Says whether the guest has a TPM. */
  private pointTpm(): boolean {
    const { spec } = this.qemu.folder.record;
    if (spec.tpm) this.qemu.tpm.pointAt(this.storage.disks.stateFilesOf(rootOf(spec)).tpm.path);
    return spec.tpm;
  }

  /** The guest has been away, and neither the network nor its guest agent knows. */
  private async announceReturn(): Promise<void> {
    const { monitor, channel } = this.qemu;
    await announce(monitor);
    channel.agent.resync();
  }

  private async recordBoot(forwards: OpenForward[]): Promise<void> {
    const { folder, monitor } = this.qemu;
    for (const { id } of sparesOf(folder.record.spec, true)) await monitor.callIfNeeded('netdev_del', { id });
    this.qemu.note({ boot: { forwards } });
    await this.qemu.folder.flushed();
    this.qemu.wake();
  }
}
