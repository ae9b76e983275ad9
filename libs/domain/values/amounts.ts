// What a quota counts.
import type { InstanceSpec } from './instance-spec';

export const RESOURCES = ['instances', 'cores', 'memoryMiB', 'diskMiB'] as const;

export type Amounts = Readonly<Record<(typeof RESOURCES)[number], number>>;

export const NOTHING: Amounts = { instances: 0, cores: 0, memoryMiB: 0, diskMiB: 0 };

export const amountsOf = ({ cores, memoryMiB, diskMiB, disks }: InstanceSpec): Amounts => ({
  instances: 1,
  cores,
  memoryMiB,
  diskMiB: disks.reduce((sum, { sizeMiB }) => sum + sizeMiB, diskMiB ?? 0),
});

export const plus = (sum: Amounts, each: Amounts, times = 1): Amounts => ({
  instances: sum.instances + times * each.instances,
  cores: sum.cores + times * each.cores,
  memoryMiB: sum.memoryMiB + times * each.memoryMiB,
  diskMiB: sum.diskMiB + times * each.diskMiB,
});

export const growthFrom = (old: InstanceSpec, spec: InstanceSpec): Amounts => plus(amountsOf(spec), amountsOf(old), -1);
