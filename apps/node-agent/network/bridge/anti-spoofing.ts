// The nftables rules that keep a guest from posing as another. Each tap has a table to itself, so agents that share a
// machine share nothing, and a frame meets only its own guest's rules. They hook the tap's ingress, which sees what the
// bridge's hooks do not, such as spanning-tree frames.
//
// Nothing here is a user's free text: the protocol's schema admits only well-formed MACs and addresses.
import type { NicSpec } from '#libs/control';
import type { BridgedNic } from '../nics';

/** QEMU announces a guest that has migrated with this type of frame, so that switches learn where it is. */
const RARP = '0x8035';

export const antiSpoofingTableOf = ({ tap }: BridgedNic): string => `netdev drover-${tap}`;

/** A tagged frame has the type of its tag, so it is none of those listed. */
const rulesForAll = (mac: string): string[] => [
  `ether saddr != ${mac} drop`,
  `ether type != { ip, ip6, arp, ${RARP} } drop`,
  `arp saddr ether != ${mac} drop`,
  'udp sport { 67, 547 } drop',
  'udp dport { 68, 546 } drop',
  'icmpv6 type { nd-router-advert, nd-redirect } drop',
];

/** A guest asks for a lease, and probes for a clash, from 0.0.0.0. No IPv6 address is known to be its own. */
const rulesForAddress = (address: string): string[] => [
  'ip saddr 0.0.0.0 udp sport 68 udp dport 67 accept',
  `ip saddr != ${address} drop`,
  `arp saddr ip != { 0.0.0.0, ${address} } drop`,
  'ether type ip6 drop',
];

const rulesOf = ({ mac, ip }: NicSpec): string[] => [...rulesForAll(mac), ...(ip ? rulesForAddress(ip.address) : [])];

/** A script that makes the table. The tap must exist. */
export const addAntiSpoofing = (nic: BridgedNic): string =>
  [
    `table ${antiSpoofingTableOf(nic)} {`,
    'flags owner',
    'chain guard {',
    `type filter hook ingress device "${nic.tap}" priority filter; policy accept;`,
    ...rulesOf(nic.spec),
    '}',
    '}\n',
  ].join('\n');
