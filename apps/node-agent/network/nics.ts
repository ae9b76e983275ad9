import { hash } from 'node:crypto';
import type { NicSpec, Run, RunSpec } from '#libs/control';
import { bootIndexOf, MAX_NICS, type NicPlace, placeNics } from '#libs/domain';
import type { Bridge } from './bridge/links';

/** Its `number` names it, and stays when others come and go. */
type Numbered = Readonly<{ spec: NicSpec; number: number }>;

export type UserNic = Numbered & Readonly<{ kind: 'user'; subnet: string; address: string }>;

export type BridgedNic = Numbered & Readonly<{ kind: 'bridge'; bridge: string; tap: string; tapMac: string }>;

/** A NIC with its host's side. That follows from the run alone, so any later agent finds it with no record kept. */
export type Nic = UserNic | BridgedNic;

function userNic(nic: Numbered, subnet: number): UserNic {
  const network = `10.0.${2 + subnet}`;
  return { ...nic, kind: 'user', subnet: `${network}.0/24`, address: `${network}.15` };
}

/** Named after the run, not the instance: both ends of a migration may be on one machine. */
const tapDigestOf = (run: string, number: number): string => hash('sha256', `${run}/${number}`).slice(0, 12);

const tapOf = (run: string, number: number): string => `drv${tapDigestOf(run, number)}`;

/** Those that it has, or may come to have. */
export const possibleTapsOf = (run: string): string[] =>
  Array.from({ length: MAX_NICS }, (_, each) => tapOf(run, each));

function bridgedNic(nic: Numbered, bridge: string, run: string): BridgedNic {
  // A bridge with no address of its own takes the lowest among its ports, so a tap's must be high.
  const tapMac = `fe${tapDigestOf(run, nic.number).slice(0, 10).replace(/../g, ':$&')}`;
  return { ...nic, kind: 'bridge', bridge, tap: tapOf(run, nic.number), tapMac };
}

/** One for each NIC, in their order. */
export const nicPlacesOf = ({ nics, hardware }: RunSpec): NicPlace[] =>
  placeNics(nics, hardware?.nics ?? [], ({ bridge }) => bridge === null);

export function nicsOf({ run, spec }: Run): Nic[] {
  const places = nicPlacesOf(spec);
  return spec.nics.map((each, index) => {
    const { number = index, subnet } = places[index] ?? {};
    const nic = { spec: each, number };
    return each.bridge === null ? userNic(nic, subnet ?? 0) : bridgedNic(nic, each.bridge, run);
  });
}

export const netdevOf = ({ number }: Pick<Nic, 'number'>): string => `net${number}`;

export const deviceIdOf = ({ number }: Nic): string => `nic${number}`;

export const bridgedNicsOf = (run: Run): BridgedNic[] => nicsOf(run).filter((nic) => nic.kind === 'bridge');

const NIC_DRIVERS = { virtio: 'virtio-net-pci', e1000e: 'e1000e' } as const;

/** A `user` network with no NIC, which stands where `subnet` would. user/back-ends.ts says why. */
export type Spare = Readonly<{ id: string; subnet: number }>;

/** Gives the descriptor as which QEMU will find a tap open. */
export type PassTap = (tap: string) => number;

/**
 * Tells the guest its bridge's MTU. Saved or migrated memory fits only a device that also has this setting, whatever
 * its value. So every bridged virtio NIC has it, but for those of hardware version 1, which never do.
 */
function mtuSetting(nic: Nic, spec: RunSpec, bridges: readonly Bridge[]): string {
  const bridge = nic.kind === 'bridge' && bridges.find(({ name }) => name === nic.bridge);
  return bridge && spec.hardware?.version === 2 && spec.nicModel === 'virtio' ? `,host_mtu=${bridge.mtu}` : '';
}

/** Only native/host-filter.c lifts `restrict`, so a QEMU without that library gives its guest no way out. */
export const userBackEndOf = (nic: UserNic): string =>
  `user,id=${netdevOf(nic)},net=${nic.subnet},dhcpstart=${nic.address},restrict=on`;

export function deviceOf(nic: Nic, spec: RunSpec, bridges: readonly Bridge[]): string {
  const id = spec.hardware?.version === 2 ? `,id=${deviceIdOf(nic)}` : '';
  const driver = NIC_DRIVERS[spec.nicModel];
  // The ROM that boots from a network slows every start. Its size is fixed, as saved memory fits no other.
  const bootIndex = bootIndexOf(spec, 'network', nic.number);
  const boot = bootIndex ? `romsize=524288,bootindex=${bootIndex}` : 'romfile=';
  return `${driver}${id},netdev=${netdevOf(nic)},${boot},mac=${nic.spec.mac}${mtuSetting(nic, spec, bridges)}`;
}

export function nicArguments(
  run: Run,
  bridges: readonly Bridge[],
  pass?: PassTap,
  spares: readonly Spare[] = [],
): string[] {
  const reach = (tap: string): string => (pass ? `fd=${pass(tap)}` : `ifname=${tap},script=no,downscript=no`);
  const backEnd = (nic: Nic): string =>
    nic.kind === 'user' ? userBackEndOf(nic) : `tap,id=${netdevOf(nic)},${reach(nic.tap)}`;
  const [nics, places] = [nicsOf(run), nicPlacesOf(run.spec)];
  const backEnds = [
    ...nics.map((nic, index) => ({ options: backEnd(nic), subnet: places[index]?.subnet ?? 0 })),
    ...spares.map(({ id, subnet }) => ({ options: `user,id=${id},restrict=on`, subnet })),
  ];
  return [
    ...backEnds.sort((a, b) => a.subnet - b.subnet).flatMap(({ options }) => ['-netdev', options]),
    ...nics.flatMap((nic) => ['-device', deviceOf(nic, run.spec, bridges)]),
  ];
}
