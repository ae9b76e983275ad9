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

export const MISFIT_WORDS: { readonly [Each in Misfit as Each['code']]: (misfit: Each) => string } = {
  'host-not-up': ({ state }) => `not up (${state})`,
  cordoned: () => 'cordoned',
  reserved: () => 'reserved for other projects',
  'driver-missing': ({ driver }) => `no ${driver} driver`,
  'wrong-arch': ({ actual, needed }) => `architecture is ${actual}, not ${needed}`,
  'role-refused': ({ role }) => `does not take the role ${role}`,
  'label-missing': ({ key, value }) => `lacks the label ${key}=${value}`,
  'feature-missing': ({ feature }) =>
    `lacks the feature ${feature}${feature === 'vlan' ? ' (its kernel cannot tag VLANs)' : ''}`,
  unfenceable: ({ fault }) => `cannot be fenced (${fault})`,
  'bridge-missing': ({ bridge }) => `lacks the bridge ${bridge}, or the privilege to use it`,
  'other-cpu-pool': ({ actual, needed }) => `is in the CPU pool ${actual}, not ${needed}`,
  'other-accelerator': ({ needed }) => `cannot carry on a guest that was ${needed === 'kvm' ? 'run by KVM' : needed}`,
  'hardware-unknown': () => "its agent cannot build this instance's hardware, which is of version 2",
  'cpu-missing': ({ cpu }) => `does not offer the CPU model ${cpu}`,
  'machine-missing': ({ machine }) => `its QEMU lacks the machine type ${machine}`,
  'other-processor': ({ actual, needed }) =>
    `its processor is ${actual}, and the guest has the cpu "host" of ${needed}`,
  'disk-short': ({ storage, neededMiB, freeMiB }) =>
    `too little ${storage} disk space (needs ${neededMiB} MiB, has ${freeMiB} MiB free)`,
  'pinned-elsewhere': ({ host }) => `the instance is pinned to ${host}`,
  'disks-elsewhere': ({ host }) => `the instance's local disks are on ${host}`,
  'not-apart': () => 'holds an instance with the same apart key',
  'port-taken': ({ port }) => `another instance has the host port ${port}`,
  'cores-short': ({ needed, free }) => `too few cores (needs ${needed}, has ${Math.max(0, free)} free)`,
  'memory-short': ({ neededMiB, freeMiB }) =>
    `too little memory (needs ${neededMiB} MiB, has ${Math.max(0, freeMiB)} MiB free)`,
  'too-many-runs': ({ limit }) => `holds ${limit} instances, the most that one host may`,
};

// The compiler cannot see that the wording and the misfit are of one code.
const describeMisfit = (misfit: Misfit): string => (MISFIT_WORDS[misfit.code] as (misfit: Misfit) => string)(misfit);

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
