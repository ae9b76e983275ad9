import { Failure } from '#libs/runtime';
import type { RunFolder } from '../runs/run-folder';
import { Firewall } from './firewall';
import type { Networking } from './networking';
import { nicsOf } from './nics';
import { CheckForwards, type Listener } from './user/check-forwards';
import { Forwards, type HumanMonitor } from './user/forwards';

/** The network of one guest, for as long as its process lives. `wake` is called when its rules must be set again. */
export class GuestNetwork {
  readonly forwards: Forwards;
  readonly firewall: Firewall;
  private readonly checks: CheckForwards;

  constructor(
    private readonly host: Networking,
    private readonly folder: RunFolder,
    monitor: HumanMonitor,
    wake: () => void,
  ) {
    this.forwards = new Forwards(monitor, folder.record.spec, host.forwardAddress);
    this.firewall = new Firewall(host, folder, wake);
    this.checks = new CheckForwards(monitor);
  }

  leases(): Promise<string[]> {
    return this.host.leases(this.folder.record);
  }

  /** Keeps a way from the host to this port of the guest open during the work. */
  async withPort(port: number, work: (route: Listener & { guestAddress: string }) => Promise<void>): Promise<void> {
    const nics = nicsOf(this.folder.record);
    const nic = nics.find((each) => each.kind === 'user');
    if (nic)
      return this.checks.during(`net${nics.indexOf(nic)}`, port, (via) => work({ ...via, guestAddress: nic.address }));
    // Never an address that the guest reports, or it could aim its host at anything.
    const [address] = await this.leases();
    if (address === undefined) throw new Failure('it has no address from drover or from a DHCP lease on its host');
    return work({ address, port, guestAddress: address });
  }
}
