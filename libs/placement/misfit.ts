import type { HostState, Storage } from './room';

/** One reason why a host cannot take an instance. */
export type Misfit = Readonly<
  | { code: 'host-not-up'; state: HostState }
  | { code: 'cordoned' }
  | { code: 'reserved' }
  | { code: 'driver-missing'; driver: string }
  | { code: 'wrong-arch'; needed: string; actual: string }
  | { code: 'role-refused'; role: string }
  | { code: 'label-missing'; key: string; value: string }
  | { code: 'feature-missing'; feature: string }
  | { code: 'unfenceable'; fault: string }
  | { code: 'bridge-missing'; bridge: string }
  | { code: 'other-cpu-pool'; needed: string; actual: string }
  | { code: 'other-accelerator'; needed: string }
  | { code: 'hardware-unknown' }
  | { code: 'cpu-missing'; cpu: string }
  | { code: 'machine-missing'; machine: string }
  | { code: 'other-processor'; needed: string; actual: string }
  | { code: 'disk-short'; storage: Storage; neededMiB: number; freeMiB: number }
  | { code: 'pinned-elsewhere'; host: string }
  | { code: 'disks-elsewhere'; host: string }
  | { code: 'not-apart' }
  | { code: 'port-taken'; port: string }
  | { code: 'cores-short'; needed: number; free: number }
  | { code: 'memory-short'; neededMiB: number; freeMiB: number }
  | { code: 'too-many-runs'; limit: number }
>;

function describeMisfit(misfit: Misfit): string {
  switch (misfit.code) {
    case 'host-not-up':
      return `not up (${misfit.state})`;
    case 'cordoned':
      return 'cordoned';
    case 'reserved':
      return 'reserved for other projects';
    case 'driver-missing':
      return `no ${misfit.driver} driver`;
    case 'wrong-arch':
      return `architecture is ${misfit.actual}, not ${misfit.needed}`;
    case 'role-refused':
      return `does not take the role ${misfit.role}`;
    case 'label-missing':
      return `lacks the label ${misfit.key}=${misfit.value}`;
    case 'feature-missing':
      return `lacks the feature ${misfit.feature}${misfit.feature === 'vlan' ? ' (its kernel cannot tag VLANs)' : ''}`;
    case 'unfenceable':
      return `cannot be fenced (${misfit.fault})`;
    case 'bridge-missing':
      return `lacks the bridge ${misfit.bridge}, or the privilege to use it`;
    case 'other-cpu-pool':
      return `is in the CPU pool ${misfit.actual}, not ${misfit.needed}`;
    case 'other-accelerator':
      return `cannot carry on a guest that was ${misfit.needed === 'kvm' ? 'run by KVM' : misfit.needed}`;
    case 'hardware-unknown':
      return "its agent cannot build this instance's hardware, which is of version 2";
    case 'cpu-missing':
      return `does not offer the CPU model ${misfit.cpu}`;
    case 'machine-missing':
      return `its QEMU lacks the machine type ${misfit.machine}`;
    case 'other-processor':
      return `its processor is ${misfit.actual}, and the guest has the cpu "host" of ${misfit.needed}`;
    case 'disk-short':
      return `too little ${misfit.storage} disk space (needs ${misfit.neededMiB} MiB, has ${misfit.freeMiB} MiB free)`;
    case 'pinned-elsewhere':
      return `the instance is pinned to ${misfit.host}`;
    case 'disks-elsewhere':
      return `the instance's local disks are on ${misfit.host}`;
    case 'not-apart':
      return 'holds an instance with the same apart key';
    case 'port-taken':
      return `another instance has the host port ${misfit.port}`;
    case 'cores-short':
      return `too few cores (needs ${misfit.needed}, has ${Math.max(0, misfit.free)} free)`;
    case 'memory-short':
      return `too little memory (needs ${misfit.neededMiB} MiB, has ${Math.max(0, misfit.freeMiB)} MiB free)`;
    case 'too-many-runs':
      return `holds ${misfit.limit} instances, the most that one host may`;
  }
}

export const describeMisfits = (misfits: readonly Misfit[]): string => misfits.map(describeMisfit).join(', ');

export type Verdict = Readonly<{ host: string; misfits: readonly Misfit[] }>;

/** One line for any number of hosts: those that refuse for the same kinds of reason are named by one example. */
export function summarizeVerdicts(verdicts: Iterable<Verdict>): string {
  const groups = new Map<string, { example: Verdict; others: number }>();
  for (const verdict of verdicts) {
    const kinds = verdict.misfits.map(({ code }) => code).join();
    const group = groups.get(kinds);
    if (group) group.others += 1;
    else groups.set(kinds, { example: verdict, others: 0 });
  }
  return [...groups.values()]
    .map(({ example, others }) => {
      const hosts = others === 0 ? example.host : `${example.host} (and ${others} more like it)`;
      return `${hosts}: ${describeMisfits(example.misfits)}`;
    })
    .join('; ');
}
