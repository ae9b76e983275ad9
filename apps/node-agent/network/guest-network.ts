import { isDeepStrictEqual } from 'node:util';
import type { DesiredState, NicSpec, OpenForward, Run, RunSpec } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import type { RunFolder } from '../runs/run-folder';
import { withEveryNic } from '../runs/run-record';
import { linkExists, listBridges } from './bridge/links';
import type { Networking } from './networking';
import { deviceOf, netdevOf, type Nic, nicsOf } from './nics';
import { CheckForwards, type Listener } from './user/check-forwards';
import { Forwards, type HumanMonitor } from './user/forwards';
import { isUnfiltered } from './user/host-filter';

const UNFILTERED = 'it can reach its host until it is restarted or migrated, since drover 0.1.0 started it';

/** Keeps one guest's packet filters and forwards as they are ordered. A new agent sets the filters anew. */
export class GuestNetwork {
  readonly forwards = new Forwards(this.monitor, this.folder.record.spec, this.host.forwardAddress);
  /** Why its filters are not in force. */
  fault: string | undefined;
  private readonly checks = new CheckForwards(this.monitor);
  private wanted: Pick<DesiredState, 'exposure' | 'allowHost'> | undefined;
  private isInForce = false;
  private isUnfiltered = false;

  /** `wake` is called when `enforce` is needed again. */
  constructor(
    private readonly host: Networking,
    private readonly folder: RunFolder,
    private readonly monitor: HumanMonitor,
    private readonly wake: () => void,
  ) {}

  /** The worst way in which it falls short of its orders. */
  get problem(): string | undefined {
    return this.fault ?? this.forwards.shortfall ?? (this.isUnfiltered ? UNFILTERED : undefined);
  }

  /** Sets the filters, and says which forwards are wanted from now on. */
  async enforce({ want, exposure, allowHost }: DesiredState): Promise<void> {
    // A host that is powering off has no orders, and a guest must not be laid open for its last moments.
    if ((exposure || want !== 'shutdown') && !isDeepStrictEqual(this.wanted, { exposure, allowHost })) {
      this.forwards.follow(exposure);
      this.wanted = { exposure, allowHost };
      this.isInForce = false;
    }
    if (this.isInForce || !this.wanted) return;
    const { record } = this.folder;
    if (record.process) this.isUnfiltered = await isUnfiltered(record.process.pid);
    // Set first, so that a loss during the calls is not overlooked.
    this.isInForce = true;
    const outcomes = await Promise.allSettled([
      this.host.setExposure(await this.connected(), this.wanted.exposure, () => {
        this.isInForce = false;
        this.wake();
      }),
      this.host.setAllowHost(record, this.wanted.allowHost ?? []),
    ]);
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    this.fault = failure && messageOf(failure.reason);
    if (failure) this.isInForce = false;
  }

  /** Makes the host's side of a NIC that `spec` adds, with its filters in force. No call may overlap with `enforce`. */
  async connect(spec: RunSpec, nic: Nic): Promise<void> {
    const run = { ...this.folder.record, spec };
    if (nic.kind === 'user') await this.host.setAllowHost(run, this.wanted?.allowHost ?? []);
    else await this.host.connect(run, nic, this.wanted?.exposure);
  }

  /** For once the guest no longer has it. No call may overlap with `enforce`. */
  async disconnect(nic: Nic): Promise<void> {
    if (nic.kind === 'bridge') await this.host.disconnect(this.folder.record, nic);
  }

  /** The options of a NIC's device, but for its address. */
  async deviceOf(spec: RunSpec, nic: Nic): Promise<string> {
    return deviceOf(nic, spec, nic.kind === 'bridge' ? await listBridges() : []);
  }

  /** Opens the forwards of `spec`. If a port cannot be had, the earlier ones are back. */
  async tryForwards(spec: RunSpec): Promise<void> {
    await this.forwards.moveTo(spec);
    await this.forwards.openAll().catch(async (error: unknown) => {
      await this.follow(this.folder.record.spec);
      throw error;
    });
  }

  /** The guest has these NICs and forwards from now on. Gives the forwards that are open. */
  async follow(spec: RunSpec): Promise<OpenForward[]> {
    this.isInForce = false;
    await this.forwards.moveTo(spec);
    return this.forwards.open();
  }

  leases(): Promise<string[]> {
    return this.host.leases(this.folder.record);
  }

  /** Keeps a way from the host to this port of the guest open during the work. */
  async withPort(port: number, work: (route: Listener & { guestAddress: string }) => Promise<void>): Promise<void> {
    const nic = nicsOf(this.folder.record).find((each) => each.kind === 'user');
    if (nic) return this.checks.during(netdevOf(nic), port, (via) => work({ ...via, guestAddress: nic.address }));
    // Never an address that the guest reports, or it could aim its host at anything.
    const [address] = await this.leases();
    if (address === undefined) throw new Failure('it has no address from drover or from a DHCP lease on its host');
    return work({ address, port, guestAddress: address });
  }

  /** While a NIC comes or goes, the record cannot say whether it has a tap. */
  private async connected(): Promise<Run> {
    const { record } = this.folder;
    if (record.changing?.field !== 'nics') return record;
    const run = withEveryNic(record);
    const nics: NicSpec[] = [];
    for (const nic of nicsOf(run)) if (nic.kind === 'user' || (await linkExists(nic.tap))) nics.push(nic.spec);
    return { ...run, spec: { ...run.spec, nics } };
  }
}
