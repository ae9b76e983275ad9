import { randomUUID } from 'node:crypto';
import type { NicSpec, Run, RunSpec } from '#libs/control';
import { runFieldsOf } from '#libs/instance-fields';

export const userNic = (mac: string): NicSpec => ({
  mac,
  network: 'default',
  bridge: null,
  vlan: null,
  ip: null,
  dns: [],
});

export const bridgeNic = (mac: string, more: Partial<NicSpec> = {}): NicSpec => ({
  ...userNic(mac),
  network: 'lan',
  bridge: 'br0',
  ...more,
});

export function runWith(nics: NicSpec[], more: Partial<RunSpec> = {}): Run {
  const machine = runFieldsOf({ name: 'web', memoryMiB: 96 });
  const rest = { ha: false, manual: false, image: null, disks: [], forwards: [], sshKeys: [] };
  return { run: randomUUID(), instance: 'the-instance', spec: { ...machine, ...rest, nics, ...more } };
}
