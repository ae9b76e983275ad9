// The nftables rules that decide what reaches a guest with units. They hook its tap's egress, in a table of their own.
//
// Many kernels track no connections on a bridge, and what they track would not follow a migration. So TCP is judged by
// its opening segment alone, and a UDP datagram is a reply if the guest has lately sent one the other way.
//
// Nothing here is a user's free text: the protocol's schema admits only well-formed ports and addresses.
import type { Exposure } from '#libs/control';
import type { BridgedNic } from '../nics';

const FAMILIES = [
  { family: 'ip', type: 'ipv4_addr' },
  { family: 'ip6', type: 'ipv6_addr' },
] as const;

/** The size bounds what a guest can cost its host. */
const FLOW_LIMITS = 'flags dynamic, timeout; timeout 2m; size 65535;';

export const exposureTableOf = ({ tap }: BridgedNic): string => `netdev drover-${tap}-gate`;

const addTable = (nic: BridgedNic): string => `add table ${exposureTableOf(nic)} { flags owner; }`;

const ALWAYS_ADMITTED = [
  'meta protocol arp accept',
  'meta l4proto { icmp, ipv6-icmp } accept',
  'tcp flags & (syn | ack) != syn accept',
  'meta protocol ip udp sport 67 udp dport 68 accept',
  'meta protocol ip6 udp sport 547 udp dport 546 accept',
  ...FAMILIES.map(({ family }) => `${family} saddr . udp sport . udp dport @flows-${family} accept`),
  // Later fragments name no port, and are useless without the leading one. One at offset 1 could rewrite TCP's flags.
  'ip frag-off & 0x1fff > 1 accept',
  'frag frag-off > 1 accept',
];

/** Each range has a rule to itself, since those of two units may overlap, which a set refuses. */
const admittedBy = ({ ports, trustedAddresses }: Exposure): string[] => [
  ...ports.map(({ protocol, from, to }) => `${protocol} dport ${from === to ? from : `${from}-${to}`} accept`),
  ...(trustedAddresses.length > 0 ? [`ip saddr { ${[...new Set(trustedAddresses)].join(', ')} } accept`] : []),
];

/** A script that makes the table or replaces its rules in one step, and keeps the flows that it knows. */
export function setExposure(nic: BridgedNic, exposure: Exposure): string {
  const table = exposureTableOf(nic);
  const chain = (name: string, hook: string, policy: string, rules: readonly string[]): string[] => [
    // After the anti-spoofing rules, so that a forged datagram opens nothing.
    `add chain ${table} ${name} { type filter hook ${hook} device "${nic.tap}" priority 10; policy ${policy}; }`,
    `flush chain ${table} ${name}`,
    ...rules.map((rule) => `add rule ${table} ${name} ${rule}`),
  ];
  const noteFlows = FAMILIES.map(({ family }) => `update @flows-${family} { ${family} daddr . udp dport . udp sport }`);
  return [
    addTable(nic),
    ...FAMILIES.map(
      ({ family, type }) =>
        `add set ${table} flows-${family} { type ${type} . inet_service . inet_service; ${FLOW_LIMITS} }`,
    ),
    ...chain('sent', 'ingress', 'accept', noteFlows),
    ...chain('received', 'egress', 'drop', [...ALWAYS_ADMITTED, ...admittedBy(exposure)]),
    '',
  ].join('\n');
}

/** Adding the table first makes it no error if there is none. */
export const removeExposure = (nic: BridgedNic): string => `${addTable(nic)}\ndelete table ${exposureTableOf(nic)}\n`;
