import type { OpenForward, RunSpec } from '#libs/control';

type Forward = RunSpec['forwards'][number];

/** The value of a `hostfwd` option. Port 0 lets the kernel pick one. */
export const forwardRule = ({ protocol, hostPort, guestPort }: Forward, address: string): string =>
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
