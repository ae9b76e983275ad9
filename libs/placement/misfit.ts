import type { HostState } from './room';

type Text<Key extends string> = Record<Key, string>;
type Count<Key extends string> = Record<Key, number>;

const WHY_LACKING = new Map([
  ['vlan', 'its kernel cannot tag VLANs'],
  ['uefi', 'it needs the package ovmf'],
  ['secure-boot', 'it needs the package ovmf, and an agent newer than 0.1.0'],
  ['tpm', 'it needs the package swtpm, and an agent newer than 0.1.0'],
]);

export const MISFIT_WORDS = {
  'host-not-up': (v: { state: HostState }) => `not up (${v.state})`,
  cordoned: () => 'cordoned',
  'shutting-down': (v: { isOff: boolean }) => (v.isOff ? 'shut down' : 'shutting down'),
  reserved: () => 'reserved for other projects',
  'driver-missing': (v: Text<'driver'>) => `no ${v.driver} driver`,
  'wrong-arch': (v: Text<'actual' | 'needed'>) => `architecture is ${v.actual}, not ${v.needed}`,
  'role-refused': (v: Text<'role'>) => `does not take the role ${v.role}`,
  'label-missing': (v: Text<'key' | 'value'>) => `lacks the label ${v.key}=${v.value}`,
  'feature-missing': (v: Text<'feature'>) =>
    `lacks the feature ${v.feature}${WHY_LACKING.has(v.feature) ? ` (${WHY_LACKING.get(v.feature)})` : ''}`,
  unfenceable: (v: Text<'fault'>) => `cannot be fenced (${v.fault})`,
  'bridge-missing': (v: Text<'bridge'>) => `lacks the bridge ${v.bridge}, or the privilege to use it`,
  'other-cpu-pool': (v: Text<'actual' | 'needed'>) => `is in the CPU pool ${v.actual}, not ${v.needed}`,
  'other-accelerator': (v: Text<'needed'>) =>
    `cannot carry on a guest that was ${v.needed === 'kvm' ? 'run by KVM' : v.needed}`,
  'hardware-unknown': () => "its agent cannot build this instance's hardware, which is of version 2",
  'cpu-missing': (v: Text<'cpu'>) => `does not offer the CPU model ${v.cpu}`,
  'machine-missing': (v: Text<'machine'>) => `its QEMU lacks the machine type ${v.machine}`,
  'other-processor': (v: Text<'actual' | 'needed'>) =>
    `its processor is ${v.actual}, and the guest has the cpu "host" of ${v.needed}`,
  'pool-missing': (v: Text<'storage'> & { fault: string | null }) =>
    v.fault === null ? `lacks the pool ${v.storage}` : `cannot use the pool ${v.storage} (${v.fault})`,
  'disk-short': (v: Text<'storage'> & Count<'neededMiB' | 'freeMiB'>) =>
    `too little ${v.storage} disk space (needs ${v.neededMiB} MiB, has ${v.freeMiB} MiB free)`,
  'pinned-elsewhere': (v: Text<'host'>) => `the instance is pinned to ${v.host}`,
  'disks-elsewhere': (v: Text<'host'>) => `the instance's local disks are on ${v.host}`,
  'not-apart': () => 'holds an instance with the same apart key',
  'port-taken': (v: Text<'port'>) => `another instance has the host port ${v.port}`,
  'cores-short': (v: Count<'needed' | 'free'>) => `too few cores (needs ${v.needed}, has ${Math.max(0, v.free)} free)`,
  'memory-short': (v: Count<'neededMiB' | 'freeMiB'>) =>
    `too little memory (needs ${v.neededMiB} MiB, has ${Math.max(0, v.freeMiB)} MiB free)`,
  'too-many-runs': (v: Count<'limit'>) => `holds ${v.limit} instances, the most that one host may`,
};

/** Any code of a table of wordings, with the values that its words need. */
export type Coded<Words extends Record<string, (values: never) => string>> = {
  [Code in keyof Words]: Readonly<{ code: Code } & (Parameters<Words[Code]> extends [infer Values] ? Values : unknown)>;
}[keyof Words];

/** One reason why a host cannot take an instance. */
export type Misfit = Coded<typeof MISFIT_WORDS>;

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
