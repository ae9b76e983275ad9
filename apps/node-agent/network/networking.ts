import { isIPv4 } from 'node:net';
import type { Exposure, Run } from '#libs/control';
import type { HostAccess } from '#libs/domain';
import { ensureHelper, type JailedCommand } from '#libs/jail';
import { Failure, findProgram, type Logger, messageOf, runProgram } from '#libs/runtime';
import { RunFolder } from '../runs/run-folder';
import { readLeases } from './bridge/dhcp-leases';
import { type Bridge, linkExists, listBridges, whyNoTaps } from './bridge/links';
import { tapSteps } from './bridge/tap';
import { TapRules } from './bridge/tap-rules';
import { type BridgedNic, bridgedNicsOf, type Nic, nicArguments, nicsOf, possibleTapsOf, type Spare } from './nics';
import { CHECK_NETWORK, isCheckAddress } from './user/forwards';
import { writeHostFilter } from './user/host-filter';

export type NetworkingOptions = Readonly<{
  /** The host's own folder. */
  dir: string;
  /** The IPv4 address on which forwarded ports listen; 127.0.0.1 by default. */
  forwardAddress?: string;
  /** Guests reach nothing through their `user` NICs. */
  isolateGuests: boolean;
  /** Where DHCP servers on this host keep their leases, in dnsmasq's format; by default, its own file. */
  leaseFiles?: readonly string[] | undefined;
  logger: Logger;
}>;

type Survey = { bridges: string[]; features: string[] };

const DNSMASQ_LEASES = '/var/lib/misc/dnsmasq.leases';

const knownAddressOf = (nic: Nic): string | undefined => (nic.kind === 'user' ? nic.address : nic.spec.ip?.address);

const hasUserNic = (run: Run): boolean => nicsOf(run).some(({ kind }) => kind === 'user');

async function setLinks(run: Run, state: 'up' | 'down'): Promise<void> {
  for (const { tap } of bridgedNicsOf(run)) await runProgram('ip', ['link', 'set', 'dev', tap, state]);
}

async function removeTap({ tap }: BridgedNic): Promise<void> {
  try {
    await runProgram('ip', ['link', 'delete', 'dev', tap]);
  } catch (error) {
    // A host without `ip` never made one.
    if (await linkExists(tap).catch(() => findProgram('ip') !== undefined)) throw error;
  }
}

/** The host's side of its guests' NICs. It makes taps and keeps the rules of each run, and never changes a bridge. */
export class Networking {
  readonly forwardAddress: string;
  private readonly rules = new Map<string, TapRules>();
  private lastComplaint: string | undefined;

  constructor(private readonly options: NetworkingOptions) {
    const address = (this.forwardAddress = options.forwardAddress ?? '127.0.0.1');
    if (!isIPv4(address)) throw new Failure(`Forwards need an IPv4 address to listen on, not ${address}.`);
    if (isCheckAddress(address))
      throw new Failure(`Forwards cannot listen on ${address}: health checks use ${CHECK_NETWORK}0.0/16.`);
  }

  /** The bridges that guests can use here, and `vlan` if the kernel can tag. Never rejects. */
  async survey(): Promise<Survey> {
    try {
      const bridges = await listBridges();
      if (bridges.length > 0) await this.requirePrivilege();
      this.lastComplaint = undefined;
      const canTag = bridges.some(({ vlans }) => vlans !== null);
      return { bridges: bridges.map(({ name }) => name).sort(), features: canTag ? ['vlan'] : [] };
    } catch (error) {
      const cause = messageOf(error);
      if (cause !== this.lastComplaint) this.options.logger.info({ cause }, 'this host offers no bridges');
      this.lastComplaint = cause;
      return { bridges: [], features: [] };
    }
  }

  /** Makes the run's taps. Gives QEMU's arguments for each NIC: its netdev, and its device. */
  async prepare(
    run: Run,
    jailed?: Pick<JailedCommand, 'tap' | 'preload'>,
    spares: readonly Spare[] = [],
  ): Promise<string[]> {
    const mayHaveUserNic = hasUserNic(run) || run.spec.hardware !== undefined;
    if (mayHaveUserNic && !this.options.isolateGuests) jailed?.preload(await ensureHelper('host-filter'));
    const bridges = bridgedNicsOf(run).length > 0 ? await this.makeTaps(run) : [];
    return nicArguments(run, bridges, jailed?.tap, spares);
  }

  /** Makes the tap of a NIC that a run is to get. It has its rules before it is up. */
  async connect(run: Run, nic: BridgedNic, exposure: Exposure | undefined): Promise<void> {
    await this.requirePrivilege();
    const steps = tapSteps(nic, await listBridges(), process.geteuid?.() ?? 0);
    try {
      for (const { program, args } of steps) await runProgram(program, args);
      await this.rulesOf(run).add(nic, bridgedNicsOf(run), exposure);
      await runProgram('ip', ['link', 'set', 'dev', nic.tap, 'up']);
    } catch (error) {
      throw new Failure(`Cannot connect the guest to its bridge: ${messageOf(error)}`);
    }
  }

  /** Safe to repeat. The tap goes first, so that it is never unfiltered. */
  async disconnect(run: Run, nic: BridgedNic): Promise<void> {
    await removeTap(nic);
    const others = bridgedNicsOf(run).filter(({ tap }) => tap !== nic.tap);
    await (others.length === 0 ? this.rulesOf(run).remove([nic]) : this.rulesOf(run).drop(nic));
  }

  /** Says what of its host the run may reach through its `user` NICs. Until then it reaches nothing at all. */
  async setAllowHost(run: Run, allowHost: readonly HostAccess[]): Promise<void> {
    if (hasUserNic(run)) await writeHostFilter(this.folderOf(run), allowHost);
  }

  /**
   * Sets what may reach the run's taps, which with no exposure is all, and restores lost anti-spoofing rules. Taps that
   * cannot have their rules are down until a later call succeeds. `onLost` is told when another call is needed.
   */
  async setExposure(run: Run, exposure: Exposure | undefined, onLost: () => void = () => undefined): Promise<void> {
    if (bridgedNicsOf(run).length === 0) return;
    try {
      await Object.assign(this.rulesOf(run), { onLost }).set(bridgedNicsOf(run), exposure);
    } catch (error) {
      const outcome = await setLinks(run, 'down').then(
        () => 'so it is cut off from its bridge',
        () => 'nor cut it off, so it may be unfiltered',
      );
      const need = exposure ? '. Its ports take nftables with the netdev egress hook' : '';
      throw new Failure(`Its host cannot filter its traffic, ${outcome}${need}: ${messageOf(error)}`);
    }
    await setLinks(run, 'up');
  }

  /** For when the run's process is gone. Safe to repeat, and after a `prepare` that failed or never ran. */
  async release(run: Run): Promise<void> {
    const nics = bridgedNicsOf(run);
    const rules = this.rulesOf(run);
    this.rules.delete(run.run);
    if (nics.length === 0) return;
    // The taps go first, so that none is ever unfiltered.
    for (const nic of nics) await removeTap(nic);
    await rules.remove(nics);
  }

  /** Lets go of the rules, which stay in force. */
  close(): void {
    for (const rules of this.rules.values()) rules.disconnect();
  }

  /** The addresses that were handed out to the run, in the order of its NICs. The guest may not have taken them. */
  async leases(run: Run): Promise<string[]> {
    const { leaseFiles = [DNSMASQ_LEASES] } = this.options;
    const nics = nicsOf(run);
    const leases = nics.every(knownAddressOf) ? [] : await readLeases(leaseFiles);
    const leasedTo = ({ spec }: Nic): string[] =>
      leases.filter(({ mac }) => mac === spec.mac).map(({ address }) => address);
    return [...new Set(nics.flatMap((nic) => knownAddressOf(nic) ?? leasedTo(nic)))];
  }

  private folderOf(run: Run): string {
    return RunFolder.for(this.options.dir, run).path;
  }

  private rulesOf(run: Run): TapRules {
    const rules = this.rules.get(run.run) ?? new TapRules(this.folderOf(run), possibleTapsOf(run.run));
    this.rules.set(run.run, rules);
    return rules;
  }

  private async requirePrivilege(): Promise<void> {
    const cause = await whyNoTaps();
    if (cause !== undefined)
      throw new Failure(`Bridge networks need an agent that runs as root, with nftables and /dev/net/tun: ${cause}`);
  }

  /** Gives the host's bridges. */
  private async makeTaps(run: Run): Promise<Bridge[]> {
    await this.requirePrivilege();
    const bridges = await listBridges();
    // All are planned before any is made, so a refusal changes nothing.
    const steps = bridgedNicsOf(run).flatMap((nic) => tapSteps(nic, bridges, process.geteuid?.() ?? 0));
    try {
      for (const { program, args } of steps) await runProgram(program, args);
      await this.rulesOf(run).set(bridgedNicsOf(run), undefined);
      await setLinks(run, 'up');
      return bridges;
    } catch (error) {
      await this.release(run).catch((second: unknown) =>
        this.options.logger.warn({ run: run.run, cause: messageOf(second) }, 'cannot remove the taps of a run'),
      );
      throw new Failure(`Cannot connect the guest to its bridge: ${messageOf(error)}`);
    }
  }
}
