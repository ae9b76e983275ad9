import { type Exposure, MAX_FORWARDS, type OpenForward, type RunSpec } from '#libs/control';
import { Failure } from '#libs/runtime';
import { netdevOf, nicPlacesOf } from '../nics';

/** QEMU itself holds the forwards, and changes them at commands of its human monitor. */
export type HumanMonitor = Readonly<{ human(commandLine: string): Promise<string> }>;

type Forward = RunSpec['forwards'][number];

/** The part of loopback where health checks have their forwards, which are no user's. */
export const CHECK_NETWORK = '127.213.';

export const isCheckAddress = (address: string): boolean => address.startsWith(CHECK_NETWORK);

const isSamePort = (a: Forward, b: Forward): boolean => a.protocol === b.protocol && a.guestPort === b.guestPort;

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
      wanted.findIndex((other) => isSamePort(other, forward) && other.hostPort === hostPort);
    const exact = indexOf(forward.hostPort);
    return exact >= 0 ? exact : indexOf(null);
  };
  return open.toSorted((a, b) => rank(a) - rank(b));
}

type Gap = Readonly<{ missing: Forward[]; surplus: OpenForward[] }>;

/** Fixed ports lead, so that the kernel cannot pick one of them as a free port. */
function gapBetween(wanted: readonly Forward[], open: readonly OpenForward[]): Gap {
  const unclaimed = [...open];
  const claim = (forward: Forward): boolean => {
    const index = unclaimed.findIndex(
      (other) => isSamePort(other, forward) && (forward.hostPort ?? other.hostPort) === other.hostPort,
    );
    return index >= 0 && unclaimed.splice(index, 1).length > 0;
  };
  const inTurn = wanted.toSorted((a, b) => Number(!a.hostPort) - Number(!b.hostPort));
  return { missing: inTurn.filter((forward) => !claim(forward)), surplus: unclaimed };
}

/** What is wanted and not open. */
export const missingFrom = (wanted: readonly Forward[], open: readonly OpenForward[]): Forward[] =>
  gapBetween(wanted, open).missing;

export type ForwardPlan = Readonly<{ wanted: readonly Forward[]; overflows: boolean }>;

/** A guest's own forwards, then one for each exposed port that has none, for as long as a heartbeat has room. */
export function planForwards(own: readonly Forward[], ports: Exposure['ports']): ForwardPlan {
  const wanted = [...own];
  for (const { protocol, from, to } of ports) {
    for (let guestPort = from; guestPort <= to; guestPort++) {
      const forward = { protocol, guestPort, hostPort: null };
      if (wanted.some((other) => isSamePort(other, forward))) continue;
      if (wanted.length >= MAX_FORWARDS) return { wanted, overflows: true };
      wanted.push(forward);
    }
  }
  return { wanted, overflows: false };
}

const surplusOf = (wanted: readonly Forward[], open: readonly OpenForward[]): OpenForward[] =>
  gapBetween(wanted, open).surplus;

/** That of the first NIC on a `user` network, which has the forwards. */
function netdevIn(spec: RunSpec): string | undefined {
  const place = nicPlacesOf(spec).find(({ subnet }) => subnet !== null);
  return place && netdevOf(place);
}

/** The forwarded ports of one guest. QEMU is asked what is open, so each step is safe to repeat. */
export class Forwards {
  private plan = planForwards(this.spec.forwards, []);
  /** Until then, nobody knows which of the forwards that an earlier agent opened are still wanted. */
  private knowsExposure = false;
  /** QEMU has been asked since this agent began. The last one may have died before it recorded a port. */
  private hasLooked = false;
  private exposure: Exposure | undefined;
  private netdev = netdevIn(this.spec);

  constructor(
    private readonly monitor: HumanMonitor,
    private spec: RunSpec,
    private readonly address: string,
  ) {}

  get shortfall(): string | undefined {
    return this.plan.overflows
      ? `some exposed ports have no forward: a guest can have ${MAX_FORWARDS} forwards`
      : undefined;
  }

  /** Says what `open` is to bring about from now on. */
  follow(exposure: Exposure | undefined): void {
    this.knowsExposure = true;
    this.exposure = exposure;
    this.plan = planForwards(this.spec.forwards, exposure && this.netdev ? exposure.ports : []);
  }

  /** The same for other NICs or forwards. If another NIC is to have them, they are closed here. */
  async moveTo(spec: RunSpec): Promise<void> {
    if (this.netdev && netdevIn(spec) !== this.netdev) await this.close(await this.list());
    this.spec = spec;
    this.netdev = netdevIn(spec);
    this.follow(this.exposure);
  }

  isMetBy(open: readonly OpenForward[]): boolean {
    const { wanted } = this.plan;
    if (!this.netdev || !this.knowsExposure) return true;
    return this.hasLooked && missingFrom(wanted, open).length === 0 && surplusOf(wanted, open).length === 0;
  }

  /**
   * Closes what is wanted no longer, opens those of the missing forwards that `due` picks and whose ports are free, and
   * gives all that are open.
   */
  async open(due: (forward: Forward) => boolean = () => true): Promise<OpenForward[]> {
    const { netdev } = this;
    const { wanted } = this.plan;
    if (!netdev && wanted.length === 0) return [];
    if (!netdev) throw new Failure('Forwarded ports need a NIC on a user network, and it has none.');
    const before = await this.list();
    await this.close(surplusOf(wanted, before));
    for (const forward of missingFrom(wanted, before).filter(due)) {
      await this.monitor.human(`hostfwd_add ${netdev} ${forwardRule(forward, this.address)}`);
    }
    const open = inOrderOf(wanted, await this.list());
    this.hasLooked = true;
    return open;
  }

  async openAll(): Promise<OpenForward[]> {
    const open = await this.open();
    const [missing] = missingFrom(this.spec.forwards, open);
    if (!missing) return open;
    const port = missing.hostPort === null ? 'any port' : `port ${missing.hostPort}`;
    throw new Failure(`Cannot forward ${missing.protocol} ${port} of ${this.address}: it is in use, or not permitted.`);
  }

  private async close(forwards: readonly OpenForward[]): Promise<void> {
    for (const { protocol, hostAddress, hostPort } of forwards)
      await this.monitor.human(`hostfwd_remove ${this.netdev ?? ''} ${protocol}:${hostAddress}:${hostPort}`);
  }

  private async list(): Promise<OpenForward[]> {
    const open = parseForwards(await this.monitor.human('info usernet'));
    return open.filter(({ hostAddress }) => !isCheckAddress(hostAddress));
  }
}
