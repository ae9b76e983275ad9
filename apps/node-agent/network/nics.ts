import { hash } from 'node:crypto';
import type { NicSpec, Run } from '#libs/control';
import type { Bridge } from './bridge/links';

export type UserNic = Readonly<{ kind: 'user'; spec: NicSpec; subnet: string; address: string }>;

export type BridgedNic = Readonly<{ kind: 'bridge'; spec: NicSpec; bridge: string; tap: string; tapMac: string }>;

/** A NIC with its host's side. That follows from the run alone, so any later agent finds it with no record kept. */
export type Nic = UserNic | BridgedNic;

function userNic(spec: NicSpec, rank: number): UserNic {
  const network = `10.0.${2 + rank}`;
  return { kind: 'user', spec, subnet: `${network}.0/24`, address: `${network}.15` };
}

/** Named after the run, not the instance: both ends of a migration may be on one machine. */
function bridgedNic(spec: NicSpec, bridge: string, run: string, index: number): BridgedNic {
  const digest = hash('sha256', `${run}/${index}`);
  // A bridge with no address of its own takes the lowest among its ports, so a tap's must be high.
  const tapMac = `fe${digest.slice(0, 10).replace(/../g, ':$&')}`;
  return { kind: 'bridge', spec, bridge, tap: `drv${digest.slice(0, 12)}`, tapMac };
}

export function nicsOf({ run, spec }: Run): Nic[] {
  let userNics = 0;
  return spec.nics.map((nic, index) =>
    nic.bridge === null ? userNic(nic, userNics++) : bridgedNic(nic, nic.bridge, run, index),
  );
}

export const bridgedNicsOf = (run: Run): BridgedNic[] => nicsOf(run).filter((nic) => nic.kind === 'bridge');

const NIC_DRIVERS = { virtio: 'virtio-net-pci', e1000e: 'e1000e' } as const;

/** Gives the descriptor as which QEMU will find a tap open. */
export type PassTap = (tap: string) => number;

/**
 * Tells the guest its bridge's MTU. Saved or migrated memory fits only a device that also has this setting, whatever
 * its value. So every bridged virtio NIC has it, but for those of hardware version 1, which never do.
 */
function mtuSetting(nic: Nic, { spec }: Run, bridges: readonly Bridge[]): string {
  const bridge = nic.kind === 'bridge' && bridges.find(({ name }) => name === nic.bridge);
  return bridge && spec.hardware?.version === 2 && spec.nicModel === 'virtio' ? `,host_mtu=${bridge.mtu}` : '';
}

/** Only native/host-filter.c lifts `restrict`, so a QEMU without that library gives its guest no way out. */
export function nicArguments(run: Run, bridges: readonly Bridge[], pass?: PassTap): string[] {
  const reach = (tap: string): string => (pass ? `fd=${pass(tap)}` : `ifname=${tap},script=no,downscript=no`);
  const backEnd = (nic: Nic, id: string): string =>
    nic.kind === 'user'
      ? `user,id=${id},net=${nic.subnet},dhcpstart=${nic.address},restrict=on`
      : `tap,id=${id},${reach(nic.tap)}`;
  const driver = NIC_DRIVERS[run.spec.nicModel];
  return nicsOf(run).flatMap((nic, index) => [
    ...['-netdev', backEnd(nic, `net${index}`)],
    ...['-device', `${driver},netdev=net${index},romfile=,mac=${nic.spec.mac}${mtuSetting(nic, run, bridges)}`],
  ]);
}
