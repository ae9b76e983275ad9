// The files that are an instance's own. Its disks are volumes, which have theirs.
import { hasNominalRoot, ROOT_DISK } from '../../values/instance-spec';
import { type HostFile, purgeIdOf } from '../../values/stored-file';
import type { Instance, Run } from './instance';

/** No disk's name has an underscore, so none can have this id. */
export const memoryIdOf = ({ id }: Pick<Run, 'id'>): string => `${id}_memory`;

export const nominalRootOf = ({ id }: Pick<Instance, 'id'>): string => `${id}-${ROOT_DISK}`;

/** Every such file that some host may have. */
export function filesOf({ id, state, spec, home, run, memory, remnants }: Instance): HostFile[] {
  if (state === 'destroyed') return [];
  const nominal = hasNominalRoot(spec) ? [...new Set([home, run?.host])].flatMap((host) => host ?? []) : [];
  const saved = [
    ...nominal.map((host) => ({ host, id: nominalRootOf({ id }) })),
    ...(memory ? [memory] : []),
    ...(run?.saveAttempt === undefined ? [] : [{ host: run.host, id: memoryIdOf(run) }]),
  ];
  return [
    ...remnants.flatMap(({ files }) => files),
    ...saved.map(({ host, id }) => ({ host, id: purgeIdOf(spec.storage, id) })),
  ];
}
