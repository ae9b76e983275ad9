// Host ports, in the terms of libs/placement.
import type { InstanceSpec } from '../../values/instance-spec';

const NONE: readonly string[] = [];

/** Of forwards that are asked for, those with a fixed port; of those that are open, all. */
export const hostPortsOf = (forwards: InstanceSpec['forwards']): readonly string[] =>
  forwards.length === 0
    ? NONE
    : forwards.flatMap(({ hostPort, protocol }) => (hostPort ? `${hostPort}/${protocol}` : []));
