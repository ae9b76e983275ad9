import type { OpenForward, RunSpec } from '#libs/control';
import { Failure } from '#libs/runtime';
import type { Monitor } from './monitor';

type Forward = RunSpec['forwards'][number];

/** The part of loopback where health checks have their forwards, which are no user's. */
export const CHECK_NETWORK = '127.213.';

export const isCheckAddress = (address: string): boolean => address.startsWith(CHECK_NETWORK);

/** Port 0 lets the kernel pick one. */
const forwardRule = ({ protocol, hostPort, guestPort }: Forward, address: string): string =>
  `${protocol}:${address}:${hostPort ?? 0}-:${guestPort}`;

/** Protocol[State], descriptor, host address and port, guest address and port. */
const LISTENER_ROW = /^\s*(TCP|UDP)\[HOST_FORWARD\]\s+\d+\s+(\S+)\s+(\d+)\s+\S+\s+(\d+)/gm;

/** Reads `info usernet`, the only place where QEMU tells which ports it got. */
export function parseForwards(table: string): OpenForward[] {
  return [...table.matchAll(LISTENER_ROW)].map(([, protocol, address = '*', hostPort, guestPort]) => ({
    guestPort: Number(guestPort),
    hostPort: Number(hostPort),
    hostAddress: address === '*' ? '0.0.0.0' : address,
    protocol: protocol === 'TCP' ? 'tcp' : 'udp',
  }));
}

/** QEMU lists forwards in an order of its own, and users expect the one that they gave. */
export function inOrderOf(wanted: readonly Forward[], open: readonly OpenForward[]): OpenForward[] {
  const rank = (forward: OpenForward): number => {
    const indexOf = (hostPort: number | null): number =>
      wanted.findIndex(
        (other) =>
          other.protocol === forward.protocol && other.guestPort === forward.guestPort && other.hostPort === hostPort,
      );
    const exact = indexOf(forward.hostPort);
    return exact >= 0 ? exact : indexOf(null);
  };
  return open.toSorted((a, b) => rank(a) - rank(b));
}

/** What is wanted and not open. Fixed ports lead, so that the kernel cannot pick one of them as a free port. */
export function missingFrom(wanted: readonly Forward[], open: readonly OpenForward[]): Forward[] {
  const unclaimed = [...open];
  const claim = ({ protocol, guestPort, hostPort }: Forward): boolean => {
    const index = unclaimed.findIndex(
      (other) =>
        other.protocol === protocol && other.guestPort === guestPort && (hostPort ?? other.hostPort) === other.hostPort,
    );
    return index >= 0 && unclaimed.splice(index, 1).length > 0;
  };
  return wanted.toSorted((a, b) => Number(!a.hostPort) - Number(!b.hostPort)).filter((forward) => !claim(forward));
}

/** The forwarded ports of one guest. QEMU is asked what is open, so each step is safe to repeat. */
export class Forwards {
  constructor(
    private readonly monitor: Pick<Monitor, 'human'>,
    private readonly spec: RunSpec,
    private readonly address: string,
  ) {}

  /** Opens those of the missing forwards that `due` picks and whose ports are free, and gives all that are open. */
  async open(due: (forward: Forward) => boolean = () => true): Promise<OpenForward[]> {
    const { forwards, nics } = this.spec;
    if (forwards.length === 0) return [];
    const nic = nics.findIndex(({ bridge }) => bridge === null);
    if (nic < 0) throw new Failure('Forwarded ports need a NIC on a user network, and it has none.');
    for (const forward of missingFrom(forwards, await this.list()).filter(due)) {
      await this.monitor.human(`hostfwd_add net${nic} ${forwardRule(forward, this.address)}`);
    }
    return inOrderOf(forwards, await this.list());
  }

  async openAll(): Promise<OpenForward[]> {
    const open = await this.open();
    const [missing] = missingFrom(this.spec.forwards, open);
    if (!missing) return open;
    const port = missing.hostPort === null ? 'any port' : `port ${missing.hostPort}`;
    throw new Failure(`Cannot forward ${missing.protocol} ${port} of ${this.address}: it is in use, or not permitted.`);
  }

  private async list(): Promise<OpenForward[]> {
    const open = parseForwards(await this.monitor.human('info usernet'));
    return open.filter(({ hostAddress }) => !isCheckAddress(hostAddress));
  }
}
