// A way from the host to a port of a guest on a `user` network, for a health check.
//
// It is a forward which lasts for the one check, so none has to survive a migration or an agent. QEMU accepts the
// host's side before it asks the guest, and only `info usernet` tells how that went. The table names a connection by
// its listener, so each check listens on a loopback address of its own.
import { randomInt } from 'node:crypto';
import { Failure } from '#libs/runtime';
import { CHECK_NETWORK, type HumanMonitor, isCheckAddress, parseForwards } from './forwards';

export type Listener = Readonly<{ address: string; port: number; isAccepted?: () => Promise<boolean> }>;

const CONNECTION_ROW = /^\s*TCP\[(?:ESTABLISHED|CLOSE_WAIT)\]\s+\d+\s+(\S+)\s+(\d+)/gm;

const isAcceptedIn = (table: string, address: string, port: number): boolean =>
  [...table.matchAll(CONNECTION_ROW)].some((row) => row[1] === address && Number(row[2]) === port);

export class CheckForwards {
  private readonly inUse = new Set<string>();

  constructor(private readonly monitor: HumanMonitor) {}

  async during(netdev: string, guestPort: number, work: (listener: Listener) => Promise<void>): Promise<void> {
    const address = `${CHECK_NETWORK}${randomInt(256)}.${randomInt(1, 255)}`;
    this.inUse.add(address);
    try {
      await this.ask(`hostfwd_add ${netdev} tcp:${address}:0-:${guestPort}`);
      const port = parseForwards(await this.ask('info usernet')).find(
        (open) => open.hostAddress === address && open.guestPort === guestPort,
      )?.hostPort;
      if (port === undefined) throw new Failure('its host cannot open a port for the check');
      const isAccepted = async (): Promise<boolean> => isAcceptedIn(await this.ask('info usernet'), address, port);
      await work({ address, port, isAccepted });
    } finally {
      this.inUse.delete(address);
      // What this fails to close, the next check does.
      await this.closeUnused(netdev).catch(() => undefined);
    }
  }

  /** Those too that an agent left when it died in a check. */
  private async closeUnused(netdev: string): Promise<void> {
    for (const { hostAddress, hostPort } of parseForwards(await this.ask('info usernet')))
      if (isCheckAddress(hostAddress) && !this.inUse.has(hostAddress))
        await this.ask(`hostfwd_remove ${netdev} tcp:${hostAddress}:${hostPort}`);
  }

  private ask(commandLine: string): Promise<string> {
    return this.monitor.human(commandLine).catch(() => {
      throw new Failure('its QEMU does not answer');
    });
  }
}
