// Where a guest's SSH server can be reached from this machine.
import { BlockList, isIP } from 'node:net';
import type { InstanceView, NetworkView } from '#libs/contract';
import { AdvisedFailure } from '../core';
import { render } from '../core/output';
import { statusLine } from './views';

export type SshAddress = Readonly<{ address: string; port: number }>;

const SSH_PORT = 22;
/** What QEMU gives a `user` network that names no range. */
const DEFAULT_USER_CIDR = '10.0.2.0/24';

const isLoopback = (address: string): boolean => /^(localhost$|127\.|\[?::1\]?$)/.test(address);

/** By a forward to port 22, else by an address on a bridge. Throws what to do if there is neither. */
export function sshAddressOf(instance: InstanceView, networks: readonly NetworkView[], gatewayUrl: string): SshAddress {
  const { name, host, state, driver, forwards } = instance;
  if (driver === 'sim') throw new AdvisedFailure(`${name} is simulated, so there is no guest to log in to.`);
  if (state !== 'running' && state !== 'migrating') {
    throw new AdvisedFailure(render(statusLine(instance)), 'It must be running for you to log in.');
  }
  const isLocal = isLoopback(new URL(gatewayUrl).hostname);
  const forward = forwards.find(({ guestPort, protocol }) => guestPort === SSH_PORT && protocol === 'tcp');
  const { hostAddress, hostPort: port } = forward ?? {};
  // The loopback address of a distant host is not this machine's.
  if (hostAddress && port && (isLocal || !isLoopback(hostAddress))) {
    const everywhere = hostAddress === '0.0.0.0' || hostAddress === '::';
    return { address: everywhere ? (host ?? hostAddress) : hostAddress, port };
  }
  const own = networks.filter((network) => instance.nics.some((nic) => nic.network === network.name));
  const address = bridgeAddressOf(instance, own);
  if (address) return { address, port: SSH_PORT };
  throw unreachableBySsh(instance, own, Boolean(hostAddress));
}

/** The address that drover handed out, else one that was seen in the guest and is not behind NAT. */
function bridgeAddressOf({ nics, addresses }: InstanceView, networks: readonly NetworkView[]): string | undefined {
  const bridged = nics.filter((nic) => networks.some(({ name, kind }) => name === nic.network && kind === 'bridge'));
  if (bridged.length === 0) return undefined;
  const behindNat = new BlockList();
  for (const { cidr } of networks.filter(({ kind }) => kind === 'user')) {
    const [base = '', bits] = (cidr ?? DEFAULT_USER_CIDR).split('/');
    behindNat.addSubnet(base, Number(bits));
  }
  const seen = addresses.filter((address) => !isLoopback(address));
  return (
    bridged.find(({ address }) => address !== null)?.address ??
    seen.find((address) => isIP(address) === 4 && !behindNat.check(address)) ??
    seen.find((address) => isIP(address) === 6 && !/^fe/i.test(address))
  );
}

function unreachableBySsh(instance: InstanceView, networks: readonly NetworkView[], forwarded: boolean): Error {
  const { name, host } = instance;
  const failure = (cause: string, advice: string): Error =>
    new AdvisedFailure(cause, `${advice} \`drover instance console ${name}\` needs no network.`);
  if (forwarded) {
    return failure(
      `The forward to port 22 of ${name} can be reached only on ${host ?? 'its host'} itself.`,
      'Run this there, or give its agent a --forward-address that you can reach.',
    );
  }
  if (networks.some(({ kind }) => kind === 'bridge'))
    return failure(`${name} has no known address on its bridge yet.`, 'Try again once it has booted.');
  return failure(
    `${name} has no forward to port 22, and is on no bridge network.`,
    'Create it with --forward 22, or with a --nic on a bridge network.',
  );
}
