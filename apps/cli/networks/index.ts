import { type ChangeNetworkRequest, type NetworkView, routes } from '#libs/contract';
import { moment } from '#libs/notation';
import { deleted, deleteVerb, listVerb, type Noun, showVerb, verb } from '../core';
import { argument, commaList, type Input, option, projectList, requireAChange } from '../core/input';
import { orNone, parseChoice, parseInteger, parseIp, parseRef, parseText } from '../core/input/values';
import { type Line, sheet, table } from '../core/output';

const ref = argument('<network>', "The network's name or id", parseRef);

const addresses = ({ cidr, kind }: NetworkView): string | null => cidr ?? (kind === 'bridge' ? 'by your DHCP' : null);

const networkTable = table<NetworkView>({
  NAME: ({ name }) => name,
  KIND: ({ kind }) => kind,
  BRIDGE: ({ bridge }) => bridge,
  VLAN: ({ vlan }) => vlan,
  ADDRESSES: addresses,
  GATEWAY: ({ gateway }) => gateway,
  NICS: ({ nics }) => nics,
  PROJECTS: ({ projects }) => projects?.join(','),
});

const networkSheet = (view: NetworkView): Line[] =>
  sheet({
    Name: view.name,
    Kind: view.kind,
    Bridge: view.bridge,
    VLAN: view.vlan,
    Addresses: addresses(view),
    Gateway: view.gateway,
    DNS: view.dns.join(', '),
    'Reaches of its host': view.kind === 'user' ? view.allowHost.join(', ') || 'nothing' : null,
    Projects:
      view.projects === null ? (view.kind === 'user' ? 'all' : 'any, for admins') : view.projects.join(', ') || 'none',
    NICs: view.nics,
    Created: moment(view.createdAt),
    Id: view.id,
  });

const CHANGE_INPUTS = {
  bridge: option('--bridge <name>', 'Linux bridge to attach guests to. Each host must have it', parseRef),
  vlan: option('--vlan <id>', "VLAN tag for guests' traffic. Use '' for none", orNone(parseInteger)),
  cidr: option(
    '--cidr <range>',
    "Addresses to give to guests, such as 10.1.0.0/24. Use '' if your DHCP server does that",
    orNone(parseText),
  ),
  gateway: option('--gateway <ip>', "Default route for guests. Use '' for none", orNone(parseIp)),
  dns: commaList('--dns <ips>', "Name servers for guests, such as 10.1.0.2,10.1.0.3. Use '' for none", parseIp),
  allowHost: commaList(
    '--allow-host <addresses>',
    "Addresses on the host that guests may reach, such as 127.0.0.1:5432,10.1.0.7. Use '' for none",
    parseText,
  ),
  projects: projectList(
    "Projects that may use this network, such as shop,lab. With '*', a user network is open to all, and a bridge only to admins",
  ),
} satisfies Record<keyof ChangeNetworkRequest, Input<unknown>>;

const create = verb({
  name: 'create',
  route: routes.createNetwork,
  inputs: {
    name: argument('<name>', 'Name for the network', parseText),
    kind: option(
      '--kind <kind>',
      'Use user for NAT with port forwards, or bridge (default: bridge if --bridge is given)',
      parseChoice(['user', 'bridge']),
    ),
    ...CHANGE_INPUTS,
  },
  examples: [
    'network create lan --bridge br0 --cidr 10.1.0.0/24 --gateway 10.1.0.1 --dns 10.1.0.1',
    'network create office --bridge br0 --vlan 20',
  ],
  run: async (session, body) => session.show(await session.call(routes.createNetwork, { body }), networkSheet),
});

const list = listVerb({
  route: routes.listNetworks,
  example: 'network list',
  view: networkTable,
  none: 'No networks. Try `drover network create`.',
});

const show = showVerb({ route: routes.getNetwork, ref, example: 'network show lan', view: networkSheet });

const set = verb({
  name: 'set',
  details: 'Its bridge, VLAN and addresses can change only while no instance uses it.',
  route: routes.changeNetwork,
  inputs: { ref, ...CHANGE_INPUTS },
  examples: [
    'network set lan --dns 10.1.0.2,10.1.0.3',
    'network set default --allow-host 127.0.0.1:5432',
    "network set lan --projects '*'",
  ],
  async run(session, { ref: given, ...body }) {
    requireAChange(body);
    session.show(await session.call(routes.changeNetwork, { ref: given, body }), networkSheet);
  },
});

const remove = deleteVerb({ route: routes.deleteNetwork, ref, example: 'network delete lan', view: deleted });

export const network: Noun = {
  name: 'network',
  aliases: ['networks', 'net'],
  summary: 'Manage the networks that instances use',
  verbs: [create, list, show, set, remove],
};
