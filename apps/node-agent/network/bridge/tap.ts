import { Failure } from '#libs/runtime';
import type { BridgedNic } from '../nics';
import type { Bridge } from './links';

export type Step = Readonly<{ program: 'ip' | 'bridge'; args: readonly string[] }>;

const ip = (...args: string[]): Step => ({ program: 'ip', args });

/** Makes the tap an untagged port of its VLAN, and of no other. */
function vlanSteps({ tap, spec: { vlan, network } }: BridgedNic, { name, vlans }: Bridge): Step[] {
  if (vlan === null) return [];
  const need = `The network ${network} needs VLAN ${vlan}`;
  if (!vlans) throw new Failure(`${need}, but this host's kernel has no VLAN filtering for bridges.`);
  // Such a bridge accepts the commands below and ignores them, which would put the guest on the wrong network.
  if (!vlans.filtering) throw new Failure(`${need}, but vlan_filtering is off on this host's bridge ${name}.`);

  const change = (verb: string, id: number, ...flags: string[]): Step => ({
    program: 'bridge',
    args: ['vlan', verb, 'dev', tap, 'vid', String(id), ...flags],
  });
  const leaveDefault = vlans.defaultVlan === 0 ? [] : [change('del', vlans.defaultVlan)];
  return [...leaveDefault, change('add', vlan, 'pvid', 'untagged')];
}

/** The commands that make a NIC's tap, for the user `uid` to open. It stays down until it has its rules. */
export function tapSteps(nic: BridgedNic, bridges: readonly Bridge[], uid: number): Step[] {
  const { tap, tapMac, spec } = nic;
  const bridge = bridges.find(({ name }) => name === nic.bridge);
  if (!bridge) throw new Failure(`The network ${spec.network} needs the bridge ${nic.bridge}, which this host lacks.`);
  return [
    ip('tuntap', 'add', 'dev', tap, 'mode', 'tap', 'user', String(uid)),
    // A port with a smaller MTU would lower the bridge's.
    ip('link', 'set', 'dev', tap, 'address', tapMac, 'mtu', String(bridge.mtu), 'master', bridge.name),
    ...vlanSteps(nic, bridge),
  ];
}
