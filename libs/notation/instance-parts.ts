import type { ForwardView, InstanceView } from '#libs/contract';
import { pendingIn } from './pending-changes';
import { bytes, mebibytes } from './phrases';

const SCHEMES: Readonly<Record<number, string>> = { 80: 'http://', 443: 'https://', 8000: 'http://', 8080: 'http://' };

/** Where a forward can be reached now. One that listens on every address is reached by its host's name. */
export function addressOf(forward: ForwardView, host: string | null): string | undefined {
  const { guestPort, hostPort, protocol, hostAddress } = forward;
  if (hostAddress === null || hostPort === null) return undefined;
  const address = hostAddress === '0.0.0.0' || hostAddress === '::' ? (host ?? hostAddress) : hostAddress;
  const scheme = protocol === 'tcp' ? (SCHEMES[guestPort] ?? '') : '';
  return `${scheme}${address.includes(':') ? `[${address}]` : address}:${hostPort}`;
}

export const forwardsOf = ({ forwards, host }: InstanceView): string[] =>
  forwards.map((forward) => {
    const [port, address] = [`${forward.guestPort}/${forward.protocol}`, addressOf(forward, host)];
    if (address !== undefined) return `${port} at ${address}`;
    return forward.hostPort === null ? port : `${port} from port ${forward.hostPort}`;
  });

export const disksOf = ({ diskMiB, disks }: InstanceView): string[] =>
  [...(diskMiB === null ? [] : [{ name: 'root', sizeMiB: diskMiB }]), ...disks].map(
    ({ name, sizeMiB }) => `${name} ${mebibytes(sizeMiB)}`,
  );

export const nicsOf = ({ nics }: InstanceView): string[] =>
  nics.map(({ network, mac, address }) => `${mac} on ${network}${address ? `, at ${address}` : ''}`);

function withGrowth(
  instance: InstanceView,
  field: 'cores' | 'memoryMiB',
  most: number | undefined,
  write: (size: number) => string,
): string {
  const { run } = instance;
  const has = pendingIn(instance).find((change) => change.field === field)?.applied;
  const wanted = write(instance[field]);
  if (typeof has === 'number') return `${write(has)} (to become ${wanted})`;
  return run && most !== undefined && most > instance[field] ? `${wanted} (can grow to ${write(most)})` : wanted;
}

/** What the guest has, with what it is to get, or else how far it can grow while it runs. */
export const coresOf = (instance: InstanceView): string =>
  withGrowth(instance, 'cores', instance.hardware?.maxCores, String);

export const memoryOf = (instance: InstanceView): string =>
  withGrowth(instance, 'memoryMiB', instance.hardware?.maxMemoryMiB, mebibytes);

export const hardwareOf = ({ hardware }: InstanceView): string | null =>
  hardware &&
  [`version ${hardware.version}`, hardware.machine, hardware.clockZone && `clock in ${hardware.clockZone}`]
    .filter(Boolean)
    .join(', ');

/** Such as `fetching an image: 1.2 GiB`. */
export function progressOf({ progress }: Pick<InstanceView, 'progress'>): string {
  if (!progress) return '';
  const { doing, doneBytes, totalBytes } = progress;
  return `${doing}: ${bytes(doneBytes)}${totalBytes === null ? '' : ` of ${bytes(totalBytes)}`}`;
}

/** Only an answer from the guest's agent shows that it has booted. */
export const guestWordOf = ({ poll }: InstanceView): string | null =>
  poll &&
  (poll.error ?? (poll.status === 'unknown' ? 'nothing: it has not booted, or has no guest agent' : poll.status));
