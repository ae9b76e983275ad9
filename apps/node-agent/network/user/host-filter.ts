// The rules that native/host-filter.c applies to a guest on a `user` network. That file describes their form.
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { BlockList, isIPv4 } from 'node:net';
import { join } from 'node:path';
import type { HostAccess } from '#libs/domain';
import { showToQemu } from '#libs/jail';
import { Failure, messageOf } from '#libs/runtime';

const RULES_FILE = 'host-filter';

/** A cloud serves its machines' credentials there. */
const LINK_LOCAL = [
  { address: '169.254.0.0', prefix: 16, port: null },
  { address: 'fe80::', prefix: 10, port: null },
] as const;

/** An admin may list the host's loopback as guests know it. */
const LOOPBACK_BY_ALIAS: Readonly<Partial<Record<string, string>>> = {
  '10.0.2.2/32': '127.0.0.1/32',
  'fec0::2/128': '::1/128',
};

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv4(address) ? 'ipv4' : 'ipv6');

function isWithin(inner: HostAccess, outer: HostAccess): boolean {
  const range = new BlockList();
  range.addSubnet(outer.address, outer.prefix, familyOf(outer.address));
  return inner.prefix >= outer.prefix && range.check(inner.address, familyOf(inner.address));
}

const isLinkLocal = (access: HostAccess): boolean => LINK_LOCAL.some((range) => isWithin(access, range));

function rule(verdict: 'allow' | 'deny', { address, prefix, port }: HostAccess): string {
  const range = `${address}/${prefix}`;
  return `${verdict} ${LOOPBACK_BY_ALIAS[range] ?? range} ${port ?? 0}`;
}

/** A range that merely includes link-local addresses, such as 0.0.0.0/0, does not open them. */
export const hostFilterRules = (allowHost: readonly HostAccess[]): string[] => [
  'allow resolver 53',
  ...allowHost.filter(isLinkLocal).map((access) => rule('allow', access)),
  ...LINK_LOCAL.map((range) => rule('deny', range)),
  ...allowHost.filter((access) => !isLinkLocal(access)).map((access) => rule('allow', access)),
  'deny host 0',
  'allow anywhere 0',
];

/** Puts the rules in force at once. If it cannot, it takes the old ones away, and then the guest reaches nothing. */
export async function writeHostFilter(folder: string, allowHost: readonly HostAccess[]): Promise<void> {
  const path = join(folder, RULES_FILE);
  const text = `${hostFilterRules(allowHost).join('\n')}\n`;
  // So an agent that starts on a full disk cuts no guest off.
  if ((await readFile(path, 'utf8').catch(() => '')) === text) return;
  try {
    await writeFile(`${path}.draft`, text);
    await showToQemu(`${path}.draft`, 'file');
    await rename(`${path}.draft`, path);
  } catch (error) {
    await rm(path, { force: true });
    throw new Failure(`Its host cannot write the rules of its network, so it reaches nothing: ${messageOf(error)}`);
  }
}

/** Whether this QEMU was started by drover 0.1.0 with a way out, and so with no filter. */
export const isUnfiltered = async (pid: number): Promise<boolean> =>
  /\0user,[^\0]*,restrict=off\0/.test(await readFile(`/proc/${pid}/cmdline`, 'utf8'));
