// What the kernel says of this host's interfaces. It is asked through `ip`, since /sys may show another namespace.
import { access, constants } from 'node:fs/promises';
import { z } from 'zod';
import { messageOf, runProgram } from '#libs/runtime';

export type Bridge = Readonly<{
  name: string;
  mtu: number;
  /** Null if the kernel has no VLANs. A new port is a member of `defaultVlan`, unless that is 0. */
  vlans: Readonly<{ filtering: boolean; defaultVlan: number }> | null;
}>;

const bridgeSchema = z.object({
  ifname: z.string(),
  mtu: z.int(),
  linkinfo: z.object({
    info_data: z.object({ vlan_filtering: z.int().optional(), vlan_default_pvid: z.int().optional() }),
  }),
});

/** Until the kernel has loaded its bridge module, `ip` lists an empty object for every other interface. */
const named = z.array(z.looseObject({})).transform((links): unknown => links.filter((link) => 'ifname' in link));

/** Every kernel reports `vlan_filtering`, but only one that can filter reports a default VLAN. */
export function parseBridges(json: string): Bridge[] {
  const bridges = named.pipe(z.array(bridgeSchema)).parse(JSON.parse(json));
  return bridges.map(({ ifname, mtu, linkinfo }) => {
    const { vlan_filtering: filtering, vlan_default_pvid: defaultVlan } = linkinfo.info_data;
    return { name: ifname, mtu, vlans: defaultVlan === undefined ? null : { filtering: filtering === 1, defaultVlan } };
  });
}

export const listBridges = async (): Promise<Bridge[]> =>
  parseBridges(await runProgram('ip', ['-json', '-details', 'link', 'show', 'type', 'bridge']));

export async function linkExists(name: string): Promise<boolean> {
  const listing: unknown = JSON.parse(await runProgram('ip', ['-json', '-brief', 'link', 'show']));
  const links = z.array(z.object({ ifname: z.string() })).parse(listing);
  return links.some(({ ifname }) => ifname === name);
}

/** Why this process cannot make filtered taps, if it cannot. Listing tables takes the same privilege as making them. */
export async function whyNoTaps(): Promise<string | undefined> {
  try {
    await runProgram('nft', ['list', 'tables', 'netdev']);
    await access('/dev/net/tun', constants.R_OK | constants.W_OK);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
