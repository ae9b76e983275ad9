import type { Gate, Run } from '#libs/control';
import { Failure, findProgram, type Logger, messageOf, runProgram } from '#libs/runtime';
import { removeGate, setGate } from './gate';
import { removeGuard } from './guard';
import { readLeases } from './leases';
import { findHindrance, linkExists, listBridges } from './links';
import { type BridgedNic, bridgedNicsOf, type LendTap, type Nic, nicArguments, nicsOf } from './nics';
import { tapSteps } from './tap';

export type NetworkingOptions = Readonly<{
  /** Guests reach nothing through their `user` NICs. */
  isolateGuests: boolean;
  /** In dnsmasq's format; by default, its own file. */
  leaseFiles?: readonly string[];
  logger: Logger;
}>;

type Survey = { bridges: string[]; features: string[] };

const DNSMASQ_LEASES = '/var/lib/misc/dnsmasq.leases';

const knownAddressOf = (nic: Nic): string | undefined => (nic.kind === 'user' ? nic.address : nic.spec.ip?.address);

async function removeTap({ tap }: BridgedNic): Promise<void> {
  try {
    await runProgram('ip', ['link', 'delete', 'dev', tap]);
  } catch (error) {
    // A host without `ip` never made one.
    if (await linkExists(tap).catch(() => findProgram('ip') !== undefined)) throw error;
  }
}

/** The host's side of its guests' NICs. It makes taps with their guards and gates, and never changes a bridge. */
export class Networking {
  private lastComplaint: string | undefined;

  constructor(private readonly options: NetworkingOptions) {}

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

  /** Makes the run's taps. Gives QEMU's arguments for `spec.nics[i]`: the netdev `net${i}`, and its device. */
  async prepare(run: Run, lend?: LendTap): Promise<string[]> {
    if (bridgedNicsOf(run).length > 0) await this.makeTaps(run);
    return nicArguments(nicsOf(run), this.options.isolateGuests, lend);
  }

  /** Puts a gate on the run's taps, or takes it away. Taps that cannot be gated are down until a later call succeeds. */
  async setGate(run: Run, gate: Gate | undefined): Promise<void> {
    const nics = bridgedNicsOf(run);
    if (nics.length === 0) return;
    const setLinks = async (state: 'up' | 'down'): Promise<void> => {
      for (const { tap } of nics) await runProgram('ip', ['link', 'set', 'dev', tap, state]);
    };
    try {
      const input = nics.map((nic) => (gate ? setGate(nic, gate) : removeGate(nic))).join('');
      await runProgram('nft', ['-f', '-'], { input });
    } catch (error) {
      if (!gate) throw new Failure(`Its host cannot stop filtering its ports: ${messageOf(error)}`);
      const outcome = await setLinks('down').then(
        () => 'so it is cut off from its bridge',
        () => 'nor cut it off, so they may be open',
      );
      throw new Failure(
        `Its host cannot filter its ports, ${outcome}. That takes nftables with the netdev egress hook: ${messageOf(error)}`,
      );
    }
    await setLinks('up');
  }

  /** For when the run's process is gone. Safe to repeat, and after a `prepare` that failed or never ran. */
  async release(run: Run): Promise<void> {
    const nics = bridgedNicsOf(run);
    if (nics.length === 0) return;
    // The taps go first, so that none is ever unguarded.
    for (const nic of nics) await removeTap(nic);
    if ((await findHindrance()) === undefined)
      await runProgram('nft', ['-f', '-'], { input: nics.map((nic) => removeGuard(nic) + removeGate(nic)).join('') });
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

  private async requirePrivilege(): Promise<void> {
    const hindrance = await findHindrance();
    if (hindrance !== undefined)
      throw new Failure(
        `Bridge networks need an agent that runs as root, with nftables and /dev/net/tun: ${hindrance}`,
      );
  }

  private async makeTaps(run: Run): Promise<void> {
    await this.requirePrivilege();
    const bridges = await listBridges();
    // All are planned before any is made, so a refusal changes nothing.
    const steps = bridgedNicsOf(run).flatMap((nic) => tapSteps(nic, bridges, process.geteuid?.() ?? 0));
    try {
      for (const { program, args, input } of steps) await runProgram(program, args, { input });
    } catch (error) {
      await this.release(run).catch((second: unknown) =>
        this.options.logger.warn({ run: run.run, cause: messageOf(second) }, 'cannot remove the taps of a run'),
      );
      throw new Failure(`Cannot connect the guest to its bridge: ${messageOf(error)}`);
    }
  }
}
