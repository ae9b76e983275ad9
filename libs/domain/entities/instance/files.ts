// The files that are an instance's own. Its disks are volumes, which have theirs.
import { type HostFile, purgeIdOf } from '../../values/stored-file';
import type { Instance, Run } from './instance';

/** No disk's name has an underscore, so none can have this id. */
export const memoryIdOf = ({ id }: Pick<Run, 'id'>): string => `${id}_memory`;

/** Every such file that some host may have. */
export function filesOf({ state, spec, run, memory, remnants }: Instance): HostFile[] {
  if (state === 'destroyed') return [];
  const saved = [
    ...(memory ? [memory] : []),
    ...(run?.saveAttempt === undefined ? [] : [{ host: run.host, id: memoryIdOf(run) }]),
  ];
  return [
    ...remnants.flatMap(({ files }) => files),
    ...saved.map(({ host, id }) => ({ host, id: purgeIdOf(spec.storage, id) })),
  ];
}
